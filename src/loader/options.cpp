#include "loader/options.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "device/backend.h"

namespace stoker {
namespace {

void require(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace

LoaderOptions checked(const LoaderOptions& options, const std::vector<Feature>& features) {
  constexpr uint32_t kMostThreads = 1024;
  require(!features.empty(), "there are no features to load");
  require(options.batch_size >= 1 && options.batch_size <= INT32_MAX,
          concat("batch_size must be from 1 to ", INT32_MAX));
  require(options.shuffle_rows != 0, "shuffle_rows must be at least 1");
  require(options.shuffle || !options.shuffle_rows, "shuffle_rows needs shuffle=True");
  require(options.shuffle || !options.full_shuffle, "full_shuffle needs shuffle");
  require(!options.full_shuffle || !options.shuffle_rows,
          "shuffle='full' mixes all the rows, so it takes no shuffle_rows");
  require(options.threads != 0 && options.threads <= kMostThreads,
          concat("threads must be from 1 to ", kMostThreads));
  require(options.idle_timeout.value_or(0) >= 0, "idle_timeout must be 0 or more seconds, or None");
  const bool has_mask = std::ranges::any_of(
      features, [](const Feature& feature) { return std::holds_alternative<RowMask>(feature); });
  require(options.tail != Tail::kPad || has_mask,
          "pad_last needs a RowMask among the features, to tell padding rows from real ones");
  check_placement(options.placement, options.device);
  return options;
}

void check_placement(const Placement& placement, DeviceKind device) {
  require(placement.rank < placement.world_size,
          concat("rank ", placement.rank, " is not below world_size ", placement.world_size));
  if (device == DeviceKind::kCuda) require_cuda(placement.device_index);
}

ProgramOptions program_options(const LoaderOptions& options, uint64_t rows) {
  const uint64_t batch_rows = options.tail == Tail::kPad
                                  ? options.batch_size
                                  : std::clamp<uint64_t>(rows, 1, options.batch_size);
  return {batch_rows, options.fill, options.narrow, options.widen};
}

}  // namespace stoker
