#include "loader/batch_buffer_store.h"

#include <algorithm>

#include "base/fork.h"
#include "loader/captures.h"
#include "loader/janitor.h"

namespace stoker {
namespace {

bool was_quiet(const Block& block) { return !block.fence || block.fence->was_passed(); }

}  // namespace

class Loan::Hold {
 public:
  explicit Hold(std::shared_ptr<Loan> loan) : loan_(std::move(loan)) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  ~Hold() {
    if (loan_->store_->generation_ == fork_generation()) {
      loan_->fence();
    } else {
      abandon(std::move(loan_));
    }
  }

 private:
  std::shared_ptr<Loan> loan_;
};

Loan::Loan(std::shared_ptr<BatchBufferStore> store, Block buffer)
    : store_(std::move(store)), buffer_(std::move(buffer)) {}

Loan::~Loan() {
  // With no fence, neither reusing nor freeing the batch buffer is ever known to be safe.
  if (fence_failed_) {
    abandon(std::move(buffer_));
  } else {
    store_->take_back(std::move(buffer_));
  }
}

std::shared_ptr<const void> Loan::owner() {
  std::shared_ptr<const void> hold = hold_.lock();
  if (!hold) hold_ = hold = std::make_shared<Hold>(shared_from_this());
  return hold;
}

void Loan::fence() noexcept {
  const Lock lock(fence_mutex_);
  try {
    buffer_.fence = store_->device_.fence();
    fence_failed_ = false;
  } catch (const std::exception&) {
    fence_failed_ = true;
  }
}

BatchBufferStore::BatchBufferStore(Device& device, uint64_t bytes, uint64_t varlen_bytes,
                                   uint32_t limit, std::shared_ptr<Ledger> ledger)
    : device_(device),
      bytes_(bytes),
      counted_bytes_(bytes + varlen_bytes),
      limit_(limit),
      ledger_(std::move(ledger)),
      generation_(fork_generation()) {}

void BatchBufferStore::reserve(uint64_t count) {
  for (uint64_t i = 0; i < std::min<uint64_t>(count, limit_); ++i) {
    Block buffer = allocate();
    const Lock lock(mutex);
    end_adding(std::move(buffer));
  }
}

bool BatchBufferStore::begin_adding() {
  // There must be room for a held batch buffer to come back, or every step would free one and
  // allocate another.
  if (is_adding_ || has_failed_to_add_ ||
      owned_ + (held_ > 0 ? 1 : 0) >= (device_is_full_ ? 2 : limit_))
    return false;
  return is_adding_ = true;
}

bool BatchBufferStore::end_adding(Block buffer) {
  is_adding_ = false;
  if (!buffer.memory) {
    device_is_full_ = has_failed_to_add_ = true;
    return owned_ > 0;
  }
  spare_.insert(was_quiet(buffer) ? spare_.begin() : spare_.end(), std::move(buffer));
  ++owned_;
  ledger_->add(counted_bytes_);
  return true;
}

std::optional<Block> BatchBufferStore::acquire() {
  // Fences pass in the order that they were made in. Asking the driver would hold up every thread.
  const bool found = !spare_.empty() && was_quiet(spare_.front());
  is_wanted_ = !found;
  if (found || spare_.empty()) {
    cooling_since_.reset();
  } else if (!cooling_since_) {
    cooling_since_ = Clock::now();
  }
  if (!found) {
    // The next request records the fence, unless it may not. It is not worth waiting long for if
    // there is no other batch to go on with.
    constexpr std::chrono::milliseconds kPatience(1);
    if (cooling_since_ && (is_capture_declared() ||
                           (spare_.size() == owned_ && Clock::now() - *cooling_since_ > kPatience)))
      spare_.front().hasten();
    return std::nullopt;
  }
  Block buffer = std::move(spare_.front());
  spare_.pop_front();
  buffer.fence.reset();
  return buffer;
}

// Were a pipeline's stream to wait for the fence instead, stopping would wait for the caller's
// work.
bool BatchBufferStore::await_work(EagerLock& lock, bool& has_spun) {
  using std::chrono::microseconds;
  if (!cooling_since_ || is_polling_) {
    if (has_spun) {
      work_ready.sleep(lock);
    } else {
      has_spun = !work_ready.spin(lock, Signal::kUsualSpin);
    }
    return false;
  }
  is_polling_ = true;
  const Clock::time_point now = Clock::now();
  const Clock::duration waited = now - *cooling_since_;
  const Clock::duration more =
      std::clamp<Clock::duration>(waited / 16, microseconds(20), microseconds(20'000));
  is_polling_briefly_ = more < microseconds(50);
  if (work_ready.may_spin() && waited < Signal::kUsualSpin) {
    work_ready.spin(lock, more);
  } else {
    work_ready.sleep_until(lock, now + more);
  }
  is_polling_ = is_polling_briefly_ = false;
  return true;
}

void BatchBufferStore::count_as_held() {
  --owned_;
  ++held_;
  has_failed_to_add_ = false;
  ledger_->remove(counted_bytes_);
  if (is_wanted_ && owned_ + 1 < limit_) work_ready.notify_one();
}

void BatchBufferStore::close() {
  closed_ = true;
  ledger_->remove(owned_ * counted_bytes_);
  for (Block& buffer : spare_) pool().give(std::move(buffer));
  spare_.clear();
}

void BatchBufferStore::take_back(Block buffer) noexcept {
  {
    const EagerLock lock(mutex);
    --held_;
    if (!closed_ && owned_ + (is_adding_ ? 1 : 0) < limit_ && buffer.bytes == bytes_) {
      ++owned_;
      ledger_->add(counted_bytes_);
      spare_.push_back(std::move(buffer));
      if (is_wanted_ && !is_polling_briefly_) work_ready.notify_one();
      return;
    }
  }
  if (&device_ == &cpu_device()) return;
  pool().discard(std::move(buffer));
  janitor().wake();
}

}  // namespace stoker
