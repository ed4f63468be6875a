#include "async/budget.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

namespace dsec {
namespace {

std::unique_ptr<Budget::Share> take_now(Budget& budget, size_t amount) {
  return block_on(budget.take(amount, Clock::now()));
}

TEST(Budget, GivesNoMoreThanItHas) {
  Budget budget(10);
  auto first = take_now(budget, 6);
  ASSERT_TRUE(first);
  EXPECT_FALSE(take_now(budget, 5));
  first->shrink_to(7);
  EXPECT_TRUE(take_now(budget, 4));
  first->shrink_to(5);
  EXPECT_TRUE(take_now(budget, 5));
  EXPECT_FALSE(take_now(budget, 6));
  first.reset();
  const auto oversized = take_now(budget, 1000);
  EXPECT_TRUE(oversized);
  EXPECT_FALSE(take_now(budget, 1));
}

TEST(Budget, ASmallShareDoesNotOvertakeALargeOne) {
  Budget budget(10);
  auto held = take_now(budget, 5);
  const std::jthread large([&] { EXPECT_TRUE(block_on(budget.take(10, after_seconds(60)))); });
  const Deadline give_up = after_seconds(30);
  while (take_now(budget, 1) && Clock::now() < give_up) std::this_thread::yield();
  EXPECT_FALSE(take_now(budget, 1));
  held.reset();
}

TEST(Budget, SharesThatGiveUpLoseNothing) {
  Budget budget(3);
  std::atomic<int> held = 0;
  const auto contend = [&] {
    for (int round = 0; round < 200; ++round) {
      const auto share = block_on(budget.take(2, after_seconds(round * 1e-6)));
      if (!share) continue;
      EXPECT_EQ(++held, 1);
      std::this_thread::yield();
      --held;
    }
  };
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread(contend);
  threads.clear();
  EXPECT_TRUE(take_now(budget, 3));
}

}  // namespace
}  // namespace dsec
