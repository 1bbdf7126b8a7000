#pragma once

#include "base/byte_cursor.h"
#include "base/ranges.h"

namespace stoker::parquet {

/// What an offset index says of a page, to be checked against the start of the page's header.
struct PageClaim {
  Range header;
  uint32_t rows = 0;

  bool is_true(Bytes header_bytes) const;
};

}  // namespace stoker::parquet
