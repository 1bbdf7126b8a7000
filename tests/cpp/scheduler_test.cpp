#include "scheduler_rig.h"

namespace stoker::testing {
namespace {

void for_each_scenario(const std::vector<Tail>& tails,
                       const std::function<void(Scenario&, Rig&)>& check) {
  for (const Tail tail : tails) {
    for (uint64_t seed = 0; seed < 400 && !::testing::Test::HasFailure(); ++seed) {
      SCOPED_TRACE(::testing::Message() << "tail " << static_cast<int>(tail) << ", seed " << seed);
      Scenario scenario(seed, tail);
      Rig rig(scenario);
      if (!rig.wanted.empty()) check(scenario, rig);
    }
  }
}

std::vector<Tail> all_tails() { return {Tail::kShort, Tail::kDrop, Tail::kPad}; }

uint64_t any_row(Scenario& scenario, const Rig& rig) {
  const auto skipped = static_cast<ptrdiff_t>(scenario.below(rig.wanted.size()));
  return std::next(rig.wanted.begin(), skipped)->first;
}

/// Runs into a failure, and returns its row. Only the batch buffer that has that row may be lost
/// with it.
uint64_t row_of_failure(const Scenario& scenario, Rig& rig) {
  try {
    if (const std::exception_ptr failure = rig.run()) std::rethrow_exception(failure);
  } catch (const FailedAt& failed) {
    const uint64_t step = failed.row / scenario.batching.batch_size;
    EXPECT_LE(rig.step(), step);
    EXPECT_LT(step, rig.step() + scenario.layout.shape.batches_per_buffer);
    return failed.row;
  }
  ADD_FAILURE() << "the failure was lost";
  return 0;
}

TEST(Scheduler, GathersEveryRowOnceAndInPlace) {
  uint64_t shared_batch_buffers = 0;
  uint64_t exchanged_batch_buffers = 0;
  for_each_scenario(all_tails(), [&](Scenario& /*scenario*/, Rig& rig) {
    EXPECT_FALSE(rig.run());
    shared_batch_buffers += rig.shared_batch_buffers;
    exchanged_batch_buffers += rig.exchanged_batch_buffers;
  });
  EXPECT_GT(shared_batch_buffers, 100U);
  EXPECT_GT(exchanged_batch_buffers, 20U);
}

TEST(Scheduler, FinishesTheBatchesBeforeTheEarliestBadRow) {
  for_each_scenario(all_tails(), [](Scenario& scenario, Rig& rig) {
    const uint64_t row = any_row(scenario, rig);
    rig.bad_rows = {row, row + 1 + scenario.below(4), row + 1 + scenario.below(30)};
    EXPECT_EQ(row_of_failure(scenario, rig), row);
  });
}

TEST(Scheduler, ReportsAWindowOrARowWhicheverFailsEarlier) {
  for_each_scenario(all_tails(), [](Scenario& scenario, Rig& rig) {
    rig.unreadable_rows = {any_row(scenario, rig), any_row(scenario, rig)};
    rig.bad_rows = {any_row(scenario, rig)};
    const uint64_t row = row_of_failure(scenario, rig);
    EXPECT_EQ(row, rig.earliest_failure);
    EXPECT_LE(row, std::min(*rig.unreadable_rows.begin(), *rig.bad_rows.begin()));
  });
}

TEST(Scheduler, EndsOrRunsOutOfMemoryWhenAllocationsFail) {
  uint64_t ended = 0;
  uint64_t ran_out = 0;
  for_each_scenario(all_tails(), [&](Scenario& scenario, Rig& rig) {
    rig.device.is_full = [&] { return scenario.below(3) > 0; };
    const std::exception_ptr failure = rig.run();
    ++(failure ? ran_out : ended);
    if (failure) {
      EXPECT_THROW(std::rethrow_exception(failure), OutOfMemoryError);
    }
  });
  EXPECT_GT(ended, 50U);
  EXPECT_GT(ran_out, 50U);
}

TEST(Scheduler, MakesDoWithOneBatchBufferIfTheCallerKeepsNone) {
  for_each_scenario({Tail::kDrop}, [](Scenario& scenario, Rig& rig) {
    scenario.most_kept = 0;
    rig.device.is_full = [] { return true; };
    EXPECT_FALSE(rig.run());
  });
}

}  // namespace
}  // namespace stoker::testing
