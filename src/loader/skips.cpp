#include "loader/skips.h"

#include <algorithm>

#include "base/text.h"
#include "stoker/error.h"

namespace stoker {

void SkipTally::admit(Delivery& delivery, const Position& position, uint64_t rows) {
  constexpr uint64_t kAlwaysAllowed = 10;
  if (std::exchange(epoch_, position.epoch) != position.epoch) restart();
  if (delivery.skipped == 0) return;
  if (in_epoch_ + delivery.skipped > std::max(kAlwaysAllowed, rows / 100)) {
    throw DataError(concat(delivery.first_skipped, ". That makes ", in_epoch_ + delivery.skipped,
                           " bad rows in an epoch of ", rows, ", and at most 1% may be skipped"));
  }
  if (total_ == 0) {
    delivery.batch.warning = concat(delivery.first_skipped, ". The row is replaced by a copy of ",
                                    "another; stats().skipped counts such rows");
  }
}

}  // namespace stoker
