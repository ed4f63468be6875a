#include <gtest/gtest.h>

#include <latch>
#include <memory>
#include <semaphore>

#include "layers/cache/threads.h"

namespace dsec::layers {
namespace {

constexpr int thread_count = 8;
constexpr std::chrono::seconds patience(30);

TEST(Workers, AllIdleThreadsButOneEnd) {
  using Ends = std::counting_semaphore<>;
  Ends ends(0);
  std::latch all_busy(thread_count);
  Workers workers(thread_count, 0.01);
  const auto note_end = [&] {
    thread_local const std::unique_ptr<Ends, void (*)(Ends*)> at_exit(
        &ends, [](Ends* counted) { counted->release(); });
  };
  for (int count = 0; count < thread_count; ++count) {
    workers.post([&] {
      note_end();
      all_busy.arrive_and_wait();
    });
  }
  for (int count = 1; count < thread_count; ++count) ASSERT_TRUE(ends.try_acquire_for(patience));
  EXPECT_FALSE(ends.try_acquire_for(std::chrono::milliseconds(100)));
}

TEST(Workers, NoJobIsLostToAThreadThatIsEnding) {
  std::counting_semaphore<> done(0);
  Workers workers(3, 0);
  for (int round = 0; round < 200; ++round) {
    for (int count = 0; count < 3; ++count) workers.post([&] { done.release(); });
    for (int count = 0; count < 3; ++count) ASSERT_TRUE(done.try_acquire_for(patience));
  }
}

}  // namespace
}  // namespace dsec::layers
