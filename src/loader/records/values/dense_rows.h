#pragma once

#include "loader/records/values/value_writer.h"
#include "stoker/batch.h"

namespace stoker {

/// Where the tensors of fixed shape lie in a batch of some number of rows. Those that the host
/// writes come first, so that they are one upload, and then the images.
struct DenseLayout {
  struct Place {
    uint64_t offset = 0;
    uint64_t row_bytes = 0;
    Tensor tensor;

    uint64_t of_row(uint64_t index) const { return offset + index * row_bytes; }
  };

  DenseLayout(const RecordProgram& program, uint64_t rows);

  /// One for each of the program's outputs. That of a ragged one is empty.
  std::vector<Place> places;
  uint64_t table_bytes = 0;
  uint64_t bytes = 0;
};

/// Writes all but the images of a batch's rows, from number `index` on. Throws `Malformed`.
void write_dense_rows(const RecordProgram& program, const DenseLayout& layout, const RowTile& tile,
                      ValueWriter& writer, uint32_t index, uint8_t* table);

/// Makes row `to` a stand-in that copies row `from`, which may be itself. Images are left alone.
void make_stand_in(const RecordProgram& program, const DenseLayout& layout, uint32_t to,
                   uint32_t from, uint8_t* table);

}  // namespace stoker
