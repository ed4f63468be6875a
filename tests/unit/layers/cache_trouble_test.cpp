#include <thread>

#include "base/syscall.h"
#include "base/text.h"
#include "layers/cache/server/lazy_data.h"
#include "layers/cache_fixture.h"
#include "memory_cap.h"

namespace dsec::layers {
namespace {

std::vector<LocalCopy> lazy(const std::string& digest) {
  auto locate = []() -> Result<MountSource> { return MountSource(); };
  return {std::make_shared<const LocalLayer>(LocalLayer{.digest = digest, .locate = locate})};
}

class Trouble : public CacheFixture {
 protected:
  void SetUp() override {
    CacheFixture::SetUp();
    file = TroubleFile::map(root + "/trouble").value();
  }

  // The thread stands for a layer server, which dies when it ends.
  void serve(const std::function<void(TroubleLog&)>& work) {
    std::thread([&] {
      TroubleLog log(file);
      ASSERT_TRUE(log.take_over());
      work(log);
    }).join();
  }

  const std::string one = digest_of("one");
  const std::string other = digest_of("other");
  std::shared_ptr<TroubleFile> file;
};

TEST_F(Trouble, AFailureConcernsOnlyItsLayerAndItsTime) {
  const double before = unix_seconds();
  serve([&](TroubleLog& log) { log.note_failure(one, "why"); });
  const double after = unix_seconds();
  EXPECT_EQ(file->trouble(lazy(one), before, after).failure, "why");
  EXPECT_FALSE(file->trouble(lazy(other), before, after).failure);
  EXPECT_FALSE(file->trouble(lazy(one), before - 2, before - 1).failure);
  EXPECT_FALSE(file->trouble(lazy(one), after + 1, after + 2).failure);
}

TEST_F(Trouble, StallsThatOverlapCountOnce) {
  serve([&](TroubleLog& log) {
    for (const std::string& layer : {one, one, other}) log.stall_began(layer);
    log.stall_ended(one);
    const double from = unix_seconds();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const double to = unix_seconds();
    const std::vector both = {lazy(one).at(0), lazy(other).at(0)};
    EXPECT_DOUBLE_EQ(file->trouble(both, from, to).stalled_seconds, to - from);
  });
}

TEST_F(Trouble, ADeathShowsAtOnceAndIsRememberedByTheNextLayerServer) {
  const double mounted_at = unix_seconds();
  serve([&](TroubleLog& log) {
    ASSERT_TRUE(log.mount_opened(one));
    log.mount_closed(log.mount_opened(other).value());
    EXPECT_FALSE(file->is_lost(lazy(one), mounted_at));
  });
  auto expect_lost = [&] {
    EXPECT_TRUE(file->is_lost(lazy(one), mounted_at));
    EXPECT_FALSE(file->is_lost(lazy(other), mounted_at));
  };
  expect_lost();
  serve([&](TroubleLog& log) {
    ASSERT_TRUE(log.mount_opened(one));
    expect_lost();
    EXPECT_FALSE(file->is_lost(lazy(one), unix_seconds() + 1));
  });
}

TEST_F(Trouble, ADeathSparesWhatWasMountedOnceTheLayerWasWhole) {
  serve([&](TroubleLog& log) { log.mount_superseded(log.mount_opened(one).value(), 100); });
  auto expect_spared = [&] {
    EXPECT_TRUE(file->is_lost(lazy(one), 99));
    EXPECT_FALSE(file->is_lost(lazy(one), 101));
    EXPECT_FALSE(file->trouble(lazy(one), 101, unix_seconds()).failure);
  };
  expect_spared();
  serve([&](TroubleLog& /*log*/) { expect_spared(); });
}

TEST_F(Trouble, OnlySoManyLayersAreMountedAtOnce) {
  const test::MemoryCap cap(8);
  serve([&](TroubleLog& log) {
    // Each opening searches from the start, so all but the last are filled in directly.
    for (TroubleFile::Mount& mount : std::span(file->mounts.entries).first(65'535)) mount.layer = 1;
    ASSERT_TRUE(log.mount_opened(one));
    EXPECT_TRUE(failed_with(log.mount_opened(other), ENFILE));
    log.mount_closed(7);
    EXPECT_EQ(log.mount_opened(other).value(), 7U);
  });
}

TEST_F(Trouble, AStallThatLastsThroughManyOthersEndsWhenItsReadDoes) {
  serve([&](TroubleLog& log) {
    log.stall_began(one);
    for (int count = 0; count < 20'000; ++count) {
      log.stall_began(other);
      log.stall_ended(other);
    }
    log.stall_ended(one);
    EXPECT_GT(file->stalls.seconds(std::array{TroubleFile::key_of(one)}, 0, unix_seconds()), 0);
    const double now = unix_seconds();
    log.stall_began(other);
    EXPECT_EQ(file->stalls.seconds(std::array{TroubleFile::key_of(one)}, now, now + 9), 0);
  });
}

TEST_F(Trouble, ABusyNodeForgetsNoStallOfAMountedLayer) {
  StallHistory& history = file->stalls;
  auto stall = [&](uint64_t layer, double from, double seconds) {
    if (history.is_full()) history.condense({1, 2}, from);
    history.end(history.begin(layer, from), from + seconds);
  };
  for (int count = 0; count < 100; ++count) stall(1, 1000 + (count * 0.1), 0.08);
  for (int count = 0; count < 60'000; ++count) stall(2, 1010 + (count * 0.01), 0.001);
  auto seconds = [&](uint64_t layer, double from, double to) {
    return history.seconds({&layer, 1}, from, to);
  };
  EXPECT_NEAR(seconds(1, 1000, 1610), 8, 1e-6);
  EXPECT_NEAR(seconds(1, 1020, 1610), 0, 1e-6);
  EXPECT_NEAR(seconds(2, 1000, 1610), 60, 1e-6);
  EXPECT_NEAR(seconds(2, 1310, 1610), 30, 0.01);
  EXPECT_NEAR(seconds(2, 1609, 1610), 0.1, 1e-6);
}

TEST_F(Trouble, AFailureThatWasOverwrittenStillCounts) {
  serve([&](TroubleLog& log) {
    const double before = unix_seconds();
    ASSERT_TRUE(log.mount_opened(one));
    log.note_failure(one, "why");
    for (int count = 0; count < 1100; ++count) log.note_failure(digest_of(concat(count)), "");
    EXPECT_TRUE(file->trouble(lazy(one), before, unix_seconds()).failure);
  });
}

TEST(ReadAheadWindow, ScatteredReadsFetchNothingMore) {
  ReadAhead ahead(100);
  for (const size_t chunk : {0, 1, 2, 50, 10, 11, 99, 51}) {
    const auto [from, to] = ahead.note_read(chunk, 32, 1).value();
    EXPECT_EQ(from, to) << chunk;
  }
}

TEST(ReadAheadWindow, GrowsWithTheRunAndNamesEachChunkOnce) {
  ReadAhead ahead(200);
  size_t end = 4;
  size_t largest = 0;
  for (size_t chunk = 0; chunk < 200; ++chunk) {
    const auto [from, to] = ahead.note_read(chunk, 32, 1).value();
    EXPECT_FALSE(ahead.note_read(chunk, 32, 1));
    if (from == to) continue;
    EXPECT_EQ(from, std::exchange(end, to));
    EXPECT_LE(to - (chunk + 1), std::min<size_t>(32, (chunk + 1) / 2));
    largest = std::max(largest, to - from);
  }
  EXPECT_EQ(end, 200);
  EXPECT_GE(largest, 16);
}

}  // namespace
}  // namespace dsec::layers
