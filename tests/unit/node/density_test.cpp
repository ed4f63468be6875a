#include <gtest/gtest.h>

#include "base/random.h"
#include "node/density/policy.h"
#include "node/density/shortages.h"

namespace dsec::node {
namespace {

constexpr int64_t mib = MiB;
constexpr DiskSpace roomy_disk = {100'000 * mib, 50'000 * mib};

backends::HostResources host_with(int64_t available_mb, int64_t free_pids = 4'000'000) {
  return {10'000 * mib, available_mb * mib, 4'000'000, free_pids};
}

TEST(DensityPolicy, NewcomersAreExpectedToGrowLikeTheOthers) {
  std::vector<Occupant> occupants(20, {.bytes = 100 * mib});
  occupants.push_back({.bytes = 5000 * mib});
  EXPECT_EQ(room_for_more({}, host_with(2000), roomy_disk, occupants).places, 10);
  occupants.insert(occupants.end(), 5, {.bytes = 20 * mib, .is_young = true});
  EXPECT_EQ(room_for_more({}, host_with(2000), roomy_disk, occupants).places, 6);
}

TEST(DensityPolicy, AFewLargeSandboxesSayNothingOfTheNext) {
  const std::vector<Occupant> occupants(2, {.bytes = 4000 * mib});
  EXPECT_EQ(room_for_more({}, host_with(2000), roomy_disk, occupants).places, 500);
}

TEST(DensityPolicy, EachReserveStopsAdmissionAndIsNamed) {
  auto limit_of = [](const backends::HostResources& host, DiskSpace disk) {
    const Room room = room_for_more({}, host, disk, {});
    return room.places > 0 ? "none" : room.limit.substr(0, room.limit.find(':'));
  };
  EXPECT_EQ(limit_of(host_with(1010), roomy_disk), "none");
  EXPECT_EQ(limit_of(host_with(999), roomy_disk), "memory");
  EXPECT_EQ(limit_of(host_with(9000, 500'000), roomy_disk), "pids");
  EXPECT_EQ(limit_of(host_with(9000), {100'000 * mib, 1000 * mib}), "disk");
}

TEST(DensityPolicy, PressureShortensTheIdleTime) {
  auto seconds_at = [](int64_t available_mb) {
    return idle_seconds_before_reclaim({}, memory_pressure({}, host_with(available_mb)));
  };
  EXPECT_EQ(seconds_at(9000), 30);
  EXPECT_EQ(seconds_at(5000), 30);
  EXPECT_DOUBLE_EQ(seconds_at(3000), 15.5);
  EXPECT_EQ(seconds_at(1000), 1);
  EXPECT_EQ(seconds_at(0), 1);
}

TEST(Shortages, TimeOutOfMemoryIsAStallAndExcusesATimeout) {
  Shortages shortages;
  shortages.note(Resource::memory, {10, 12});
  shortages.note(Resource::memory, {11, 14});
  shortages.note(Resource::memory, {20, 21});
  EXPECT_EQ(shortages.add_to({}, {13, 30}).stalled_seconds, 2);
  const CommandResult timed_out = {.outcome = Outcome::timed_out, .wall_seconds = 5};
  EXPECT_TRUE(judge_command(timed_out, shortages.add_to({}, {15, 20})));
  const auto excused = judge_command(timed_out, shortages.add_to({}, {10, 15}));
  EXPECT_TRUE(excused.error().message.ends_with("the node was out of memory"));
}

TEST(Shortages, AFailureWithoutPidsIsExcusedByTheNextServerToo) {
  const std::string path = testing::TempDir() + random_hex(16);
  Shortages earlier;
  earlier.note(Resource::pids, {10, 11});
  earlier.note(Resource::memory, {12, 20});
  ASSERT_TRUE(earlier.save_if_changed(path));
  Shortages later;
  ASSERT_TRUE(later.load(path));
  unlink(path.c_str());
  EXPECT_TRUE(later.check_failure_is_its_own({11, 30}));
  EXPECT_EQ(later.check_failure_is_its_own({9, 10.5}).error().message,
            "while the command ran, the node was out of pids");
}

}  // namespace
}  // namespace dsec::node
