#include <algorithm>
#include <atomic>
#include <mutex>

#include "device/cpu/column_buffer.h"
#include "device/cpu/list_decode.h"
#include "device/cpu/list_gather.h"
#include "device/cpu/list_layout.h"

namespace stoker {
namespace cpu {
namespace {

void keep_earliest(FaultWord& word, FaultWord fault) {
  const std::atomic_ref<FaultWord> shared(word);
  FaultWord known = shared.load();
  while (fault > known && !shared.compare_exchange_weak(known, fault)) {
  }
}

uint64_t places_bytes(const BackendShape& shape) {
  return shape.shuffled ? round_up((shape.window_rows + kOverrun) * sizeof(uint32_t), 64) : 0;
}

/// Does all work at once, on the calling thread. Rows are shuffled as they are decoded, while their
/// column is in cache, so that gathering reads in sequence.
class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const BackendSetup& setup)
      : setup_(setup),
        program_(setup.program, setup.window),
        window_rows_(setup.shape.windows),
        filling_(setup.shape.slabs),
        finished_(setup.shape.slabs),
        stashed_(setup.shape.slabs) {}

  std::unique_ptr<BackendWorker> make_worker(uint32_t index, StageClock& clock) override;
  std::optional<SlabFaults> poll(uint32_t slot) override { return finished_[slot]; }

 private:
  friend class CpuWorker;

  uint8_t* window(uint32_t index) const { return setup_.windows + index * setup_.window.bytes; }
  FaultWord& window_fault(uint32_t index) const {
    return *reinterpret_cast<FaultWord*>(window(index));
  }
  /// Where each of a window's rows goes; or with whole columns, where it comes from.
  uint32_t* places(uint32_t index) const {
    uint8_t* const first = setup_.device_scratch + setup_.shape.workers * sizeof(Scratch);
    return reinterpret_cast<uint32_t*>(first + index * places_bytes(setup_.shape));
  }

  uint8_t* column_buffer(uint32_t worker) const {
    return reinterpret_cast<uint8_t*>(places(setup_.shape.windows)) +
           worker * ColumnBuffer::bytes(setup_.program, setup_.shape);
  }

  Stash stash(uint32_t slot) const {
    const uint64_t room = setup_.shape.stash_room;
    return {program_,
            column_buffer(setup_.shape.workers) + slot * Stash::bytes(setup_.program, room), room};
  }

  BackendSetup setup_;
  ProgramView program_;
  Kernels kernels_ = choose_kernels();
  std::vector<uint32_t> window_rows_;
  std::vector<SlabFaults> filling_;
  std::vector<SlabFaults> finished_;
  std::vector<std::atomic<uint64_t>> stashed_;
  std::mutex nulls_mutex_;
};

class CpuWorker final : public BackendWorker {
 public:
  CpuWorker(CpuBackend& backend, uint32_t index, StageClock& clock)
      : backend_(backend),
        setup_(backend.setup_),
        scratch_(reinterpret_cast<Scratch*>(setup_.device_scratch)[index]),
        clock_(clock),
        lists_(backend.program_) {
    if (setup_.shape.whole_columns)
      column_.emplace(backend.column_buffer(index), setup_.shape.window_rows);
  }

  void open_window(uint32_t window, uint32_t rows, const Permutation& permutation) override {
    const StageClock::Scope decoding(clock_, Stage::kDecode);
    std::memset(backend_.window(window), 0, setup_.window.header_bytes);
    std::memset(backend_.window(window) + setup_.window.heap.null_items, 0,
                setup_.window.heap.bytes / 8);
    backend_.window_rows_[window] = rows;
    if (setup_.shape.shuffled) {
      backend_.kernels_.tabulate(permutation, !column_, rows, backend_.places(window), scratch_);
    }
  }

  void aim(const DecodeTarget& target) override { target_ = target; }

  void add_rows(const Piece& piece) override {
    if (column_) {
      add_to_buffer(piece, *column_);
    } else {
      add_to_window(piece);
    }
    target_.offset += piece.rows;
  }

  void add_dictionary(const Piece& piece, uint32_t first_entry) override {
    uint8_t* const entries = target_.dictionary + uint64_t{first_entry} * piece.format.size;
    decode({piece, nullptr, entries, nullptr, nullptr}, false);
  }

  // The host makes them before they get here, with no packing.
  bool makes_ids(const SourceColumn& /*source*/) const override { return false; }

  void add_lists(const Piece& piece, const ListPiece& lists) override {
    const StageClock::Scope decoding(clock_, Stage::kDecode);
    uint8_t* const window = backend_.window(target_.window);
    const DecodedLists decoded = decode_lists(piece, lists, target_.dictionary, window,
                                              {setup_.window.heap}, backend_.kernels_, scratch_);
    note(decoded.fault);
    if (decoded.has_null_items)
      std::atomic_ref(window[setup_.window.columns[target_.column].has_null_items]).store(1);
    add_rows(decoded.spans);
  }

  void move_list(const ListMove& move) override {
    for (uint32_t item = 0; item < move.from.length; ++item)
      move.move_item(backend_.window(target_.window), {setup_.window.heap}, item);
  }

  void flush() override {}

  void gather(const Gather& job) override {
    const StageClock::Scope gathering(clock_, Stage::kGather);
    const Program& program = setup_.program;
    SlabFaults& faults = backend_.filling_[job.slot];
    keep_earliest(faults.decode, backend_.window_fault(job.window));
    for (uint32_t done = 0; done < job.rows;) {
      const uint32_t slab_row = job.slab_row + done;
      const auto batch_row = static_cast<uint32_t>(slab_row % program.batch_rows);
      const auto rows = static_cast<uint32_t>(
          std::min<uint64_t>(job.rows - done, program.batch_rows - batch_row));
      uint8_t* const batch = job.slab + slab_row / program.batch_rows * program.batch_bytes;
      const GatherJob part{program,
                           setup_.window,
                           backend_.window(job.window),
                           job.first + done,
                           rows,
                           job.stand_in,
                           batch,
                           batch_row,
                           slab_row,
                           job.batch_rows};
      keep_earliest(faults.gather, backend_.kernels_.gather(part, scratch_));
      keep_earliest(faults.gather, lists_.write_padded(part));
      keep_earliest(faults.gather, lists_.stash_ragged(part, backend_.stash(job.slot),
                                                       backend_.stashed_[job.slot]));
      done += rows;
    }
  }

  ListOutcome lay_out_lists(const ListJob& job, uint64_t* items) override {
    const StageClock::Scope gathering(clock_, Stage::kGather);
    const Stash stash = backend_.stash(job.slot);
    return lay_out(backend_.program_, stash, backend_.stashed_[job.slot] > stash.room, job, items,
                   backend_.filling_[job.slot].gather, backend_.kernels_);
  }

  void finish_slab(uint32_t slot) override {
    backend_.stashed_[slot] = 0;
    backend_.finished_[slot] = std::exchange(backend_.filling_[slot], {});
  }

 private:
  void add_to_window(const Piece& piece) {
    uint8_t* const window = backend_.window(target_.window);
    const WindowColumn& column = setup_.window.columns[target_.column];
    if (piece.count < piece.rows) admit_nulls(window, column);
    const bool shuffled = setup_.shape.shuffled;
    const uint64_t first = shuffled ? 0 : target_.offset;
    decode({piece, target_.dictionary, window + column.values + first * piece.format.size,
            window + column.nulls + first,
            shuffled ? backend_.places(target_.window) + target_.offset : nullptr},
           true);
  }

  void add_to_buffer(const Piece& piece, ColumnBuffer& buffer) {
    decode(buffer.place(piece, target_), true);
    if (buffer.rows() < backend_.window_rows_[target_.window]) return;
    const StageClock::Scope decoding(clock_, Stage::kDecode);
    buffer.move_to(backend_.window(target_.window), setup_.window.columns[target_.column],
                   piece.format.size, backend_.places(target_.window), backend_.kernels_);
  }

  /// Clears a column's null flags at its first null, so that most columns never touch theirs.
  void admit_nulls(uint8_t* window, const WindowColumn& column) {
    const std::atomic_ref<uint8_t> has_nulls(window[column.has_nulls]);
    if (has_nulls.load() != 0) return;
    const std::lock_guard lock(backend_.nulls_mutex_);
    if (has_nulls.load() != 0) return;
    std::memset(window + column.nulls, 0, setup_.window.rows);
    has_nulls.store(1);
  }

  void decode(const DecodeJob& job, bool is_rows) {
    const StageClock::Scope decoding(clock_, Stage::kDecode);
    Fault fault = backend_.kernels_.decode(job, scratch_);
    if (!is_rows) fault.row = job.piece.first_row;
    note(fault);
  }

  void note(Fault fault) {
    if (fault.kind == FaultKind::kNone) return;
    fault.source = target_.column;
    keep_earliest(backend_.window_fault(target_.window), fault.pack());
  }

  CpuBackend& backend_;
  const BackendSetup& setup_;
  Scratch& scratch_;
  StageClock& clock_;
  ListGatherer lists_;
  std::optional<ColumnBuffer> column_;
  DecodeTarget target_;
};

std::unique_ptr<BackendWorker> CpuBackend::make_worker(uint32_t index, StageClock& clock) {
  return std::make_unique<CpuWorker>(*this, index, clock);
}

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendSetup& setup) {
  return std::make_unique<CpuBackend>(setup);
}

}  // namespace cpu

BackendNeeds cpu_needs(const Program& program, const BackendShape& shape) {
  return {.device_bytes =
              shape.workers * (sizeof(cpu::Scratch) + cpu::ColumnBuffer::bytes(program, shape)) +
              shape.windows * cpu::places_bytes(shape) +
              shape.slabs * Stash::bytes(program, shape.stash_room),
          .granularity = 4 * kKiB};
}

}  // namespace stoker
