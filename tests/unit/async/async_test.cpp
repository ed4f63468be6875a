#include <gtest/gtest.h>

#include <filesystem>
#include <stdexcept>

#include "async/event.h"
#include "async/for_each.h"
#include "async/loops.h"
#include "async/worker_pool.h"

namespace dsec {
namespace {

TEST(Event, WakesAWaiterFromAnotherThread) {
  const Event event;
  EXPECT_FALSE(block_on(event.wait(after_seconds(0.001))));
  const std::jthread setter([&] { event.set(); });
  EXPECT_TRUE(block_on(event.wait()));
}

TEST(Loops, OpenTheirDescriptorsBeforeAnyWork) {
  auto count_epolls = [] {
    int count = 0;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
      count += std::filesystem::read_symlink(entry) == "anon_inode:[eventpoll]" ? 1 : 0;
    return count;
  };
  const int before = count_epolls();
  const Loops loops(3);
  EXPECT_EQ(count_epolls(), before + 3);
}

TEST(WorkerPool, RunsElsewhereAndTurnsAnExceptionIntoAFault) {
  WorkerPool pool(1);
  auto where = []() -> Result<std::thread::id> { return std::this_thread::get_id(); };
  EXPECT_NE(block_on(pool.run(where)).value(), std::this_thread::get_id());
  auto broken = []() -> Result<> { throw std::runtime_error("broken"); };
  EXPECT_EQ(block_on(pool.run(broken)).error().message, "broken");
}

TEST(ForEachIndex, VisitsEachOnceWithinTheBound) {
  std::vector<int> visits(10);
  int running = 0;
  int peak = 0;
  const std::function<Task<>(size_t)> step = [&](size_t index) -> Task<> {
    peak = std::max(peak, ++running);
    co_await sleep_until(after_seconds(0.02));
    --running;
    ++visits[index];
  };
  run_to_end(for_each_index(visits.size(), 3, step));
  EXPECT_EQ(visits, std::vector<int>(10, 1));
  EXPECT_EQ(peak, 3);
}

}  // namespace
}  // namespace dsec
