#include "loader/slab_store.h"

#include "base/fork.h"
#include "loader/janitor.h"

namespace stoker {

class SlabStore::Loan {
 public:
  Loan(std::shared_ptr<SlabStore> store, Block slab)
      : store_(std::move(store)), slab_(std::move(slab)) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() {
    if (store_->generation_ == fork_generation()) {
      store_->take_back(std::move(slab_));
    } else {
      abandon(std::move(slab_));
      abandon(std::move(store_));
    }
  }

 private:
  std::shared_ptr<SlabStore> store_;
  Block slab_;
};

SlabStore::SlabStore(Device& device, uint64_t bytes, uint32_t limit, bool needs_fence,
                     std::shared_ptr<Ledger> ledger)
    : device_(device),
      bytes_(bytes),
      limit_(limit),
      needs_fence_(needs_fence),
      ledger_(std::move(ledger)),
      generation_(fork_generation()) {}

std::optional<Block> SlabStore::acquire() {
  // Room is left for a held slab to come back, or every step would free one and allocate another.
  const bool may_grow = owned_ + (held_ > 0 ? 1 : 0) < limit_;
  if (may_grow && (spare_.empty() || !spare_.front().is_quiet())) {
    Block slab = pool().take(device_, Space::kDevice, bytes_, true);
    ++owned_;
    ledger_->add(bytes_);
    return slab;
  }
  if (spare_.empty()) return std::nullopt;
  Block slab = std::move(spare_.front());
  spare_.pop_front();
  return slab;
}

std::shared_ptr<const void> SlabStore::lend(Block slab) {
  return std::make_shared<Loan>(shared_from_this(), std::move(slab));
}

void SlabStore::count_as_held() {
  --owned_;
  ++held_;
  ledger_->remove(bytes_);
}

void SlabStore::close() {
  closed_ = true;
  ledger_->remove(owned_ * bytes_);
  for (Block& slab : spare_) pool().give(std::move(slab));
  spare_.clear();
}

void SlabStore::take_back(Block slab) noexcept {
  try {
    if (needs_fence_) slab.fence = device_.fence();
  } catch (const std::exception&) {
    // With no fence, neither reusing nor freeing the slab is ever known to be safe.
    return abandon(std::move(slab));
  }
  {
    const std::lock_guard lock(mutex_);
    --held_;
    if (!closed_ && owned_ < limit_) {
      ++owned_;
      ledger_->add(bytes_);
      spare_.push_back(std::move(slab));
      work_ready_.notify_one();
      return;
    }
  }
  if (&device_ == &cpu_device()) return;
  pool().discard(std::move(slab));
  janitor().wake();
}

}  // namespace stoker
