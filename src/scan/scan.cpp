#include "scan/scan.h"

#include <bit>

#include "base/text.h"
#include "base/threads.h"
#include "dataset/catalog.h"
#include "dataset/selections/selection.h"
#include "device/backend.h"
#include "features/program.h"
#include "loader/memory/limits.h"
#include "stoker/error.h"
#include "stoker/loader.h"

namespace stoker {
namespace {

/// Batches take a small share of the budget, and are still large enough that fetching one from a
/// GPU costs little for each row.
uint64_t batch_rows(const Catalog& catalog, const std::vector<Feature>& features, uint64_t memory) {
  constexpr uint64_t kSample = 256;
  const Program program = compile(features, {catalog.columns(), catalog.caveat()}, {});
  // The size of lists is not known yet.
  const uint64_t row_bytes = program.dense_bytes(kSample) / kSample + 256 * program.keys.size();
  const uint64_t bytes = std::min(memory / 128, 2 * kMiB);
  return std::bit_floor(std::max<uint64_t>(bytes / row_bytes, 64));
}

/// Copies batches from a GPU.
class Download {
 public:
  explicit Download(Device& device) : device_(device), stream_(device.make_copy_stream()) {}

  void operator()(std::vector<Tensor>& tensors) {
    const auto bytes_of = [](const Tensor& tensor) -> uint64_t {
      return tensor.elements() * size_of(tensor.dtype);
    };
    uint64_t total = 0;
    for (const Tensor& tensor : tensors) total += round_up(bytes_of(tensor), 256);
    if (total > capacity_) {
      memory_.reset();
      capacity_ = round_up(total, 2 * kMiB);
      memory_ = device_.allocate(Space::kPinned, capacity_);
    }
    uint8_t* to = memory_->data();
    for (Tensor& tensor : tensors) {
      stream_->copy(to, static_cast<const uint8_t*>(tensor.data), bytes_of(tensor));
      tensor.data = std::exchange(to, to + round_up(bytes_of(tensor), 256));
    }
    stream_->wait();
  }

 private:
  Device& device_;
  std::unique_ptr<Memory> memory_;
  uint64_t capacity_ = 0;
  std::unique_ptr<CopyStream> stream_;
};

}  // namespace

void scan(const Dataset& dataset, const RowSet& rows, const std::vector<Feature>& features,
          const ScanOptions& options, const TakeBatch& take) try {
  const LoaderOptions loading{.batch_size = batch_rows(*dataset.catalog(), features,
                                                       options.memory.value_or(kDefaultMemory)),
                              .device = options.device.kind,
                              .placement = {options.device.index},
                              .memory = options.memory,
                              .idle_timeout = std::nullopt,
                              .keeps_rows = false};
  if (rows.size() == 0) return;

  uint64_t done = 0;
  auto polled = std::chrono::steady_clock::now();
  const auto poll = [&] {
    polled = std::chrono::steady_clock::now();
    if (options.poll) options.poll();
    if (options.progress) options.progress(done, rows.size());
  };
  const WaitHooks hooks{poll, {}};
  Loader loader(dataset.with(select_set(rows)), features, loading, hooks);
  Iterator iterator = loader.iterate();
  std::optional<Download> download;
  while (std::optional<Batch> batch = iterator.next(hooks)) {
    if (batch->device.kind != DeviceKind::kCpu) {
      if (!download) download.emplace(find_device(batch->device));
      (*download)(batch->tensors);
      batch->owner.reset();
    }
    take(batch->tensors, done);
    done = std::min(done + loading.batch_size, rows.size());
    if (done == rows.size() || std::chrono::steady_clock::now() - polled >= WaitScope::kInterval)
      poll();
  }
} catch (const BudgetError& error) {
  // A larger budget means larger batches, which need some of it.
  const uint64_t required = round_up(error.required() + error.required() / 4, kMiB);
  throw BudgetError(concat("reading the columns by which rows are chosen needs memory=", required,
                           " (", format_bytes(required), ")"),
                    required);
}

}  // namespace stoker
