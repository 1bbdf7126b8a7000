#include "loader/memory/allocator.h"

#include <algorithm>

namespace stoker {

Sizes divide_budget(Sizes least, std::vector<Claim> claims,
                    const std::function<bool(const Sizes&)>& fits) {
  std::ranges::stable_sort(claims, {}, &Claim::priority);
  Sizes sizes = least;
  for (const Claim& claim : claims) {
    const uint64_t useful = claim.useful(sizes);
    Sizes larger = sizes;
    uint64_t& size = larger.*claim.size;
    if (size >= useful) continue;
    size = useful;
    if (fits(larger)) sizes = larger;
    while (sizes.*claim.size < useful) {
      size = sizes.*claim.size;
      size = std::min(useful, size + std::max<uint64_t>(size / 4, 1));
      if (!fits(larger)) break;
      sizes = larger;
    }
  }
  return sizes;
}

}  // namespace stoker
