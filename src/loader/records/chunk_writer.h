#pragma once

#include "loader/records/batch_draft.h"
#include "loader/records/decode_gate.h"
#include "loader/records/decoder_bank.h"

namespace stoker {

/// One thread's means of turning cells into rows of a batch. Everything throws `DataError`.
class ChunkWriter {
 public:
  struct Shared {
    const RecordWorkload& workload;
    DecoderBank& decoders;
    DecodeGate& gate;
    Meters& meters;
    const CancelFlag& cancelled;
    /// With a row's number, it decides the random crops and flips.
    uint64_t key;
    bool skips_bad_images;
  };

  /// `row_buffer` takes an image on its way to a GPU. It is null on the CPU. Files for the GPU to
  /// decode are gathered in `staging`, as far as they fit.
  ChunkWriter(const Shared& shared, uint8_t* row_buffer, std::span<uint8_t> staging,
              Courier& courier, StageClock& clock);

  /// Writes rows from number `index` on. Their images may wait for others, and so must stay in
  /// place until the next `flush`.
  void add(BatchDraft& draft, uint32_t index, const RowTile& tile, bool stand_in);
  /// Completes the rows that were added, which are all of one draft.
  void flush(BatchDraft& draft);
  /// After an exception.
  void forget();

 private:
  /// The images of one feature that are waiting for the GPU, and their rows in the batch.
  struct Queue {
    const ImagePlan* plan;
    size_t output;
    std::vector<ImageJob> jobs{};
    std::vector<uint32_t> indices{};
  };

  void add_values(BatchDraft& draft, uint32_t index, const RowTile& tile, bool stand_in);
  void add_image(BatchDraft& draft, uint32_t index, uint64_t row, const Cell& value, Queue& queue);
  void decode_on_host(BatchDraft& draft, uint32_t index, const ImagePlan& plan,
                      const ImageJob& job);
  void refuse(BatchDraft& draft, uint32_t index, const ImagePlan& plan,
              const Malformed& error) const;

  Shared shared_;
  uint8_t* row_buffer_;
  std::span<uint8_t> staging_;
  size_t staged_ = 0;
  Courier& courier_;
  StageClock& clock_;
  ValueWriter values_;
  std::vector<Queue> queues_;
};

}  // namespace stoker
