#include "egress/server/pace.h"

#include <gtest/gtest.h>

#include "memory_cap.h"

namespace dsec::egress {
namespace {

using namespace std::chrono_literals;

constexpr Deadline start(1h);

TEST(Pace, ABurstIsFreeAndLaterTurnsAreSpaced) {
  const test::MemoryCap cap(1);
  Pace pace(100, 5ms);
  for (int turn = 0; turn <= 100; ++turn) EXPECT_LE(pace.take_turn(start, 10), start);
  EXPECT_EQ(pace.take_turn(start, 10), start + 5ms);
  EXPECT_EQ(pace.take_turn(start, 10), start + 10ms);
}

TEST(Pace, TurnsThatWereGivenUpDoNotPileUp) {
  Pace pace(100, 5ms);
  for (int turn = 0; turn < 1000; ++turn) pace.take_turn(start, 2);
  EXPECT_EQ(pace.take_turn(start, 2), start + 10ms);
  EXPECT_LE(pace.take_turn(start + 15ms, 2), start + 15ms);
}

}  // namespace
}  // namespace dsec::egress
