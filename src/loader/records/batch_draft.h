#pragma once

#include <mutex>

#include "loader/pipeline.h"
#include "loader/records/record_workload.h"
#include "loader/records/values/dense_rows.h"
#include "loader/records/values/lists.h"

namespace stoker {

/// A batch of records while threads write its rows, each its own.
class BatchDraft {
 public:
  /// On a GPU, all but the images is staged on the host.
  static uint64_t footprint(const RecordProgram& program, uint64_t list_room, bool is_staged);

  /// `memory` has the `footprint`.
  BatchDraft(const RecordWorkload& workload, uint64_t list_room, bool is_staged, uint8_t* memory);

  void begin(uint8_t* slab, uint32_t rows);
  /// Writes all but the images, from row number `index` on. Throws `Malformed`.
  void write_rows(uint32_t index, const RowTile& tile, ValueWriter& writer, bool stand_in);
  uint8_t* image_row(size_t output, uint32_t index) const {
    return slab_ + layout_.places[output].of_row(index);
  }
  /// The row's image cannot be decoded, so another row is to take its place.
  void skip_row(uint32_t index, const std::string& error);
  std::string locate(uint32_t index, uint32_t slot) const;

  /// Once every row is written, replaces those skipped. Returns the bytes that the ragged tensors
  /// take. Throws `DataError`.
  uint64_t settle(Courier& courier);
  /// Completes the batch. Ragged tensors go to `annex`, or if that is null, to the end of the slab.
  Delivery finish(uint8_t* annex, Courier& courier);

 private:
  struct Origin {
    RowPlace place;
    bool is_stand_in;
    bool is_bad;
  };

  void pad_with_shortest_row(Courier& courier);
  void replace_row(uint32_t to, uint32_t from, Courier& courier);

  const RecordWorkload& workload_;
  const RecordProgram& program_;
  DenseLayout layout_;
  RaggedBuilder ragged_;
  Origin* origins_;
  uint8_t* staged_lists_ = nullptr;
  uint8_t* table_ = nullptr;
  uint8_t* slab_ = nullptr;
  uint32_t rows_ = 0;
  uint64_t list_bytes_ = 0;

  std::mutex mutex_;
  uint32_t first_bad_ = 0;
  std::string first_error_;
  uint64_t skipped_ = 0;
};

}  // namespace stoker
