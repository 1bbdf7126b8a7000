#pragma once

#include "dataset/remote_reading.h"
#include "loader/slab_store.h"
#include "plan/order.h"
#include "plan/share.h"

namespace stoker {

namespace parquet {
class PageIndex;
}

struct PipelineSetup {
  Position position;
  Batching batching;
  uint32_t rank = 0;
  uint64_t seed = 0;
  uint64_t augmentation_seed = 0;
  DeviceId device;
  std::shared_ptr<Meters> meters;
  parquet::PageIndex& page_index;
};

struct Delivery {
  Batch batch;
  /// Rows whose images were refused and replaced, and the error that the first would have raised.
  uint64_t skipped = 0;
  std::string first_skipped{};
};

/// The threads and memory that make a rank's batches, from a position to the end of its epoch.
/// It holds no state that the position does not give, so it can be dropped at any time.
class Pipeline {
 public:
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  virtual ~Pipeline() = default;

  Device& device() const { return device_; }
  /// Where the next batch is.
  const Position& position() const { return setup_.position; }
  const Share& share() const { return share_; }
  bool is_done() const { return setup_.position.step == share_.steps(); }

  virtual uint32_t threads() const = 0;
  /// The next batch, or nothing if the deadline comes first. Of no use once it has thrown.
  virtual std::optional<Delivery> take(Clock::time_point deadline) = 0;

 protected:
  explicit Pipeline(PipelineSetup setup)
      : setup_(std::move(setup)),
        device_(find_device(setup_.device)),
        ranges_(setup_.position.ranges),
        share_(ranges_, setup_.batching, setup_.rank) {}

  Ledger& device_ledger() const {
    return setup_.device.kind == DeviceKind::kCpu ? setup_.meters->host : setup_.meters->device;
  }

  std::shared_ptr<SlabStore> make_store(uint64_t slab_bytes, uint32_t slabs,
                                        uint64_t annex_bytes = 0) const {
    return std::make_shared<SlabStore>(device_, slab_bytes, annex_bytes, slabs,
                                       std::shared_ptr<Ledger>(setup_.meters, &device_ledger()));
  }

  /// Null if no file is remote.
  std::unique_ptr<RemoteReading> make_remote(const Catalog& catalog, const EpochOrder& order,
                                             std::vector<size_t> columns, const FetchPlan& plan,
                                             const CancelFlag& cancelled) const {
    if (plan.held_bytes == 0) return nullptr;
    return std::make_unique<RemoteReading>(
        catalog, order.lanes_for(share_.needed_from(setup_.position.step)),
        Catalog::Selection{std::move(columns), order.is_shuffled()}, setup_.page_index, plan,
        setup_.meters, cancelled);
  }

  PipelineSetup setup_;
  Device& device_;
  RangeSequence ranges_;
  Share share_;
};

}  // namespace stoker
