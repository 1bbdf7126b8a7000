#include "stoker/loader.h"

#include "loader/core.h"

namespace stoker {

Iterator::Iterator(std::shared_ptr<LoaderCore> core)
    : core_(std::move(core)), pass_(std::make_unique<Pass>()) {}

Iterator::Iterator(Iterator&&) noexcept = default;

Iterator::~Iterator() {
  if (core_) core_->drop(*pass_);
}

std::optional<Batch> Iterator::next(const WaitHooks& hooks) { return core_->next(*pass_, hooks); }
std::optional<Batch> Iterator::fetch(const WaitHooks& hooks) { return core_->fetch(*pass_, hooks); }
void Iterator::count() { core_->count(*pass_); }

Loader::Loader(Dataset dataset, const std::vector<Feature>& features, const LoaderOptions& options,
               const WaitHooks& hooks)
    : core_(std::make_shared<LoaderCore>(std::move(dataset), features, options, hooks)) {}

void Loader::place(const Placement& placement) { core_->place(placement); }
Iterator Loader::iterate() { return Iterator(core_); }
std::optional<Batch> Loader::peek(const WaitHooks& hooks) { return core_->peek(hooks); }
std::vector<uint32_t> Loader::tensor_counts() const { return core_->tensor_counts(); }
uint64_t Loader::size() const { return core_->steps(); }
uint64_t Loader::shuffle_rows() const { return core_->shuffle_rows(); }
void Loader::set_epoch(uint64_t epoch) { core_->set_epoch(epoch); }
LoaderState Loader::state(uint64_t rewind) const { return core_->state(rewind); }
void Loader::load_state(const LoaderState& state) { core_->load_state(state); }
Stats Loader::stats() const { return core_->stats(); }
Explanation Loader::explain() const { return core_->explain(); }
void Loader::close() { core_->close(); }

}  // namespace stoker
