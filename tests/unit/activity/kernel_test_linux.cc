#include <sys/stat.h>

#include "agent/activity/bpf/sampled_events.h"
#include "agent/activity/proc/proc_files.h"
#include "agent/activity/proc/throttling.h"
#include "tests/unit/fakes.h"
#include "tests/unit/fixture_tree.h"
#include "tests/unit/matchers.h"
#include "tests/unit/perf/fake_kernel.h"

namespace corecast {
namespace {

TEST(ProcFiles, ANameMayLookLikeFields) {
  const std::optional<ProcStat> stat =
      ParseProcStat("7 (a) R 1 (\nb) S 1 7 7 0 -1 4194308 11 0 13 0 5 6 0 0 20 0 3 0 999 4096 1\n");
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->name, "a) R 1 (\nb");
  EXPECT_TRUE(stat->exiting);
  EXPECT_EQ(std::tie(stat->minor_faults, stat->major_faults, stat->threads, stat->start_ticks),
            std::tuple(11, 13, 3, 999));
  EXPECT_FALSE(ParseProcStat("7 (a) S 1 7") || ParseProcStat(") ("));
}

TEST(Cgroups, TheMoreTellingHierarchyWins) {
  EXPECT_EQ(ParseCgroupPaths("3:cpuset:/x\n2:cpu,cpuacct:/s\n0::/s/a:b\n").Best(), "/s/a:b");
  EXPECT_EQ(ParseCgroupPaths("2:cpu,cpuacct:/docker/1\n0::/\n").Best(), "/docker/1");
  EXPECT_EQ(ParseCgroupPaths("0::/../../outside\n").Best(), "");
  const CgroupTree tree = CgroupTree::FromMountInfo(
      "1 0 0:1 /part /mnt rw - cgroup2 none rw\n"
      "2 0 0:1 / /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw\n"
      "3 0 0:2 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
      "4 0 0:3 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  EXPECT_EQ(tree.unified, "/sys/fs/cgroup/unified");
  EXPECT_EQ(tree.legacy, "/sys/fs/cgroup/cpu");
}

TEST(Cgroups, Version2IsNamedByInodeAndThrottledInMicroseconds) {
  const FixtureTree files;
  files.Write("pod/app/cpu.stat", "usage_usec 5\n");
  struct stat folder {};
  ASSERT_EQ(stat((files.root() / "pod/app").c_str(), &folder), 0);
  EXPECT_EQ(CgroupNames(files.root()).PathOf(folder.st_ino, 0, 0), "/pod/app");

  Throttling throttling({.unified = files.root()});
  int64_t now_ns = 0;
  const auto rise_to = [&](const std::string& text) {
    files.Write("pod/cpu.stat", text);
    BatchBuilder builder;
    builder.AddCgroup("/pod/app");
    throttling.AddTo(builder, now_ns += kSecond);
    return builder.batch;
  };
  EXPECT_TRUE(rise_to("nr_periods 9\nnr_throttled 4\nthrottled_usec 100\n").usages.empty());
  const ActivityBatch batch = rise_to("nr_periods 19\nnr_throttled 7\nthrottled_usec 350\n");
  ASSERT_EQ(batch.usages.size(), 1);
  EXPECT_EQ(batch.cgroups[*batch.usages[0].cgroup], "/pod");
  EXPECT_EQ(batch.usages[0].amounts[kMeasureThrottledTime], 250'000);
  EXPECT_EQ(batch.usages[0].amounts[kMeasureThrottledPeriods], 3);
  EXPECT_TRUE(rise_to("nr_periods 1\nnr_throttled 1\nthrottled_usec 9\n").usages.empty());
}

// The fake's groups count for a quarter of the time.
TEST(SampledEvents, AreScaledOrAbsent) {
  FakeKernel kernel;
  const PerfEvent event{.name = "cycles", .placements = {{}}};
  SampledEvents events({{kMeasureCycles, 1000, event},
                        {kMeasureInstructions, 2000, event},
                        {kMeasureCacheMisses, 10, absl::NotFoundError("no such event")}},
                       {{0}, {1}}, kernel, [](ActivityMeasure, int32_t) { return UniqueFd(); });
  ASSERT_EQ(kernel.events.size(), 4);
  EXPECT_EQ(kernel.events.rbegin()->second.encoding.sample_period, 2000);
  const auto corrected = [&](uint32_t cpu) {
    ActivityBatch batch{.usages = {{.cpu = cpu, .amounts = {7, 0, 0, 0, 0, 3000, 4000}}}};
    events.Read(0);
    events.Correct(batch);
    return batch;
  };
  const ActivityBatch batch = corrected(1);
  EXPECT_EQ(batch.usages[0].amounts, (Amounts{7, 0, 0, 0, 0, 12'000, 16'000}));
  EXPECT_EQ(batch.abilities.sample_period[kMeasureCycles], 1000);
  EXPECT_EQ(batch.abilities.absent[kMeasureCacheMisses], "no such event");
  kernel.TakeOffline(1);
  EXPECT_EQ(corrected(0).abilities.absent[kMeasureCycles], "");
  EXPECT_EQ(corrected(1).abilities.absent[kMeasureCycles], kCpuOfflineDetail);
}

}  // namespace
}  // namespace corecast
