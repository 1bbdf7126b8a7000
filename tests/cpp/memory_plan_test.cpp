#include <algorithm>

#include "fixtures.h"
#include "loader/memory/measure.h"
#include "loader/memory/planner.h"

namespace stoker::testing {
namespace {

using enum Priority;

/// Accepts so many workers and batch buffers in all.
std::function<bool(const Sizes&)> at_most(uint64_t total) {
  return [total](const Sizes& sizes) { return sizes.workers + sizes.batch_buffers <= total; };
}

TEST(DivideBudget, GrantsWhatIsUsefulAndNeverLowersASize) {
  const Sizes sizes = divide_budget(
      {.batch_buffers = 5}, {{kThreads, &Sizes::workers, 7}, {kSpare, &Sizes::batch_buffers, 3}},
      at_most(100));
  EXPECT_EQ(sizes.workers, 7U);
  EXPECT_EQ(sizes.batch_buffers, 5U);
}

TEST(DivideBudget, TakesClaimsByPriorityAndThenInOrder) {
  const auto workers_given = [](Priority of_batch_buffers, Priority of_workers) {
    return divide_budget(
               {}, {{of_batch_buffers, &Sizes::batch_buffers, 6}, {of_workers, &Sizes::workers, 6}},
               at_most(8))
        .workers;
  };
  EXPECT_EQ(workers_given(kSpare, kThreads), 6U);
  EXPECT_EQ(workers_given(kThreads, kSpare), 2U);
  EXPECT_EQ(workers_given(kThreads, kThreads), 2U);
}

TEST(DivideBudget, GrantsMostOfWhatFitsOfALargerClaim) {
  for (const uint64_t capacity : {1, 2, 9, 1000, 123'456'789}) {
    const Sizes sizes =
        divide_budget({}, {{kThreads, &Sizes::workers, UINT32_MAX}}, at_most(capacity + 2));
    EXPECT_LE(sizes.workers, capacity);
    EXPECT_GE(sizes.workers, capacity / 5 * 4);
  }
}

TEST(DivideBudget, GoesOnAfterARefusalAndShowsClaimsWhatCameBefore) {
  const Claim::Useful twice_the_workers = [](const Sizes& sizes) { return 2 * sizes.workers; };
  const Sizes sizes = divide_budget({},
                                    {{kSpare, &Sizes::windows, twice_the_workers},
                                     {kThreads, &Sizes::workers, 16},
                                     {kOverlap, &Sizes::batch_buffers, 3}},
                                    at_most(5));
  EXPECT_EQ(sizes.workers, 3U);
  EXPECT_EQ(sizes.batch_buffers, 2U);
  EXPECT_EQ(sizes.windows, 6U);
}

struct Job {
  Workload workload() const { return {dataset, features, options, {}}; }

  Dataset dataset;
  std::vector<Feature> features;
  LoaderOptions options;
};

/// Planning asks nothing of a GPU, so none is needed.
void for_each_job(const std::function<void(Job)>& check) {
  const std::vector<Feature> lists{Named{"plain"}, Named{"numbers"}, Named{"words"}};
  const std::vector<Feature> records{Column{"id"}, Ragged{{"list"}}};
  const std::vector<std::pair<std::string, std::vector<Feature>>> inputs{
      {"large.parquet", all_features()},
      {"giant/zstd-1.0.parquet", all_features()},
      {"lists/small", lists},
      {"records/small", records},
      {"records/compressed", records},
      {"records/photos", {Image{.name = "image", .size = ImageSize{64, 64}}, Column{"id"}}}};
  for (const auto& [name, features] : inputs) {
    const Dataset dataset({fixture(name)});
    for (const DeviceKind device : {DeviceKind::kCpu, DeviceKind::kCuda}) {
      for (const bool shuffle : {false, true}) {
        SCOPED_TRACE(name + (device == DeviceKind::kCpu ? ", CPU" : ", GPU") +
                     (shuffle ? ", shuffled" : ""));
        check({dataset,
               features,
               {.batch_size = 100, .shuffle = shuffle, .device = device, .threads = 8}});
      }
    }
  }
}

/// What the error asks for, or nothing if the job can be planned.
std::optional<uint64_t> required_by(const Job& job) {
  try {
    const Workload workload = job.workload();
    const Planner planner(workload);
    return std::nullopt;
  } catch (const BudgetError& error) {
    return error.required();
  }
}

void check_sums(const Workload& workload, const Layout& layout) {
  Limits sum;
  for (const Limits& part : layout.parts) {
    EXPECT_TRUE(layout.required_bytes.holds(part));
    sum = {sum.device + part.device, sum.host + part.host};
  }
  const Limits blocks{layout.device_block + layout.shape.batch_buffers *
                                                (layout.batch_buffer_bytes + layout.varlen_bytes),
                      layout.pinned_block + layout.host_block + layout.unmetered_host};
  EXPECT_TRUE(sum.holds(blocks));
  if (workload.is_on_cpu()) sum.device = sum.host += sum.device;
  EXPECT_EQ(sum.device, layout.required_bytes.device);
  EXPECT_EQ(sum.host, layout.required_bytes.host);
}

TEST(Planner, EveryBudgetIsKeptOrRefusedWithOneThatWorks) {
  for_each_job([](Job job) {
    uint32_t refusals = 0;
    for (uint64_t memory = 1000; memory < 2000 * kMiB; memory = memory * 3 / 2 + 300 * kKiB) {
      SCOPED_TRACE(memory);
      job.options.memory = memory;
      if (const std::optional<uint64_t> required = required_by(job)) {
        ++refusals;
        EXPECT_GT(*required, memory);
        EXPECT_LT(memory, 64 * kMiB);
        job.options.memory = required;
      }
      const Workload workload = job.workload();
      const Layout layout = Planner(workload).layout(0);
      EXPECT_LE(layout.required_bytes.device, job.options.memory);
      EXPECT_LE(layout.required_bytes.host, job.options.memory);
      check_sums(workload, layout);
    }
    EXPECT_GT(refusals, 0U);
  });
}

TEST(Planner, TheHostsBudgetIsKeptOrRefusedWithOneThatWorks) {
  for_each_job([](Job job) {
    if (job.options.device == DeviceKind::kCpu) return;
    job.options.host_memory = 1000;
    const uint64_t required = required_by(job).value_or(0);
    ASSERT_GT(required, 1000U);
    for (const uint64_t host_memory : {required, 2 * required, 10 * required}) {
      job.options.host_memory = host_memory;
      const Workload workload = job.workload();
      EXPECT_LE(Planner(workload).layout(0).required_bytes.host, host_memory);
    }
  });
}

TEST(Planner, TheDefaultBudgetGrowsToHoldThreeBatches) {
  for (const DeviceKind device : {DeviceKind::kCpu, DeviceKind::kCuda}) {
    const Workload workload(Dataset({fixture("large.parquet")}), {OneHot{"flag", 1000}},
                            {.batch_size = 50'000, .device = device}, {});
    const Planner planner(workload);
    EXPECT_TRUE(planner.limits().holds(planner.layout(0).required_bytes));
    EXPECT_GE(planner.limits().device, 3 * workload.program.batch_bytes);
  }
}

TEST(Planner, CoversAReplanRequestOrLeavesTheEarlierPlan) {
  for (const DeviceKind device : {DeviceKind::kCpu, DeviceKind::kCuda}) {
    const Workload workload(
        Dataset({fixture("lists/small")}), {Named{"numbers"}},
        {.batch_size = 100, .shuffle = true, .device = device, .memory = 32 * kMiB}, {});
    Planner planner(workload);
    planner.cover(CapacityRequest(CapacityKind::kLists, kMiB));
    planner.cover(CapacityRequest(CapacityKind::kWindow, kMiB));
    const Layout before = planner.layout(0);
    EXPECT_GE(before.list_capacity, kMiB);
    EXPECT_GE(before.window.child_buffer.bytes, kMiB);

    const uint64_t least = planner.least_memory();
    EXPECT_THROW(planner.cover(ReadCapacityRequest({.thread = 100 * kMiB}, 0)), BudgetError);
    EXPECT_THROW(planner.adopt({100'000'000, 4}), BudgetError);
    EXPECT_EQ(planner.geometry(), before.geometry);
    EXPECT_EQ(planner.layout(0).capacities, before.capacities);
    EXPECT_EQ(planner.layout(0).required_bytes.device, before.required_bytes.device);
    EXPECT_EQ(planner.least_memory(), least);
  }
}

TEST(Planner, AWindowOfListsGrowsNoFurtherThanSpansReach) {
  const Workload workload(Dataset({fixture("lists/none")}), {Named{"numbers"}}, {}, {});
  const auto capacities = std::make_shared<Capacities>(*Planner(workload).layout(0).capacities);
  const uint64_t usual = least_layout(workload, {}, capacities, false, kDefaultMemory).window.bytes;
  // A child buffer takes an eighth more for its null flags.
  capacities->window.slack += (OffsetLength::kLargestWindow - usual - 64 * kKiB) / 9 * 8;
  const Layout least = least_layout(workload, {}, capacities, false, kDefaultMemory);
  const Layout grown = grown_layout(workload, least, {UINT64_MAX, UINT64_MAX});
  EXPECT_GT(grown.window.bytes, least.window.bytes);
  EXPECT_LE(grown.window.bytes, OffsetLength::kLargestWindow);
}

TEST(Planner, EachShrinkStepTakesLessUntilTheLeastLayout) {
  uint32_t steps = 0;
  for_each_job([&](const Job& job) {
    const Workload workload = job.workload();
    const Planner planner(workload);
    const uint64_t least = planner.layout_within({}).required_bytes.device;
    uint64_t before = planner.layout(0).required_bytes.device;
    for (uint32_t shrink_steps = 1; before > least; ++shrink_steps, ++steps) {
      const Layout layout = planner.layout(shrink_steps);
      ASSERT_LE(layout.required_bytes.device, std::max(before / 4 * 3, least));
      EXPECT_LE(layout.required_bytes.host, planner.limits().host);
      EXPECT_EQ(layout.geometry, planner.geometry());
      check_sums(workload, layout);
      before = layout.required_bytes.device;
    }
  });
  EXPECT_GT(steps, 24U);
}

TEST(Planner, TheGeometryOwesNothingToTheDeviceThreadsOrBatches) {
  const auto geometry_of = [](const Job& job) {
    const Workload workload = job.workload();
    return Planner(workload).geometry();
  };
  for_each_job([&](Job job) {
    if (!job.options.shuffle) return;
    for (const std::optional<uint64_t> memory : {std::optional(40 * kMiB), {}}) {
      job.options.memory = memory;
      const Geometry plain =
          geometry_of({job.dataset, job.features, {.shuffle = true, .memory = memory}});
      EXPECT_GT(plain.window_rows, 0U);
      for (const uint32_t threads : {1, 16}) {
        job.options.threads = threads;
        job.options.batch_size = 20 * threads;
        EXPECT_EQ(geometry_of(job), plain);
      }
    }
  });
}

}  // namespace
}  // namespace stoker::testing
