#include "gpu/allocator.h"

#include <gmock/gmock.h>

#include <boost/asio/this_coro.hpp>

namespace dsec::gpu {
namespace {

using testing::ElementsAre;

class Gpus : public testing::Test {
 protected:
  Task<Result<std::vector<Lease>>> acquire(const GpuRequest& request, Deadline deadline) {
    return allocator.acquire(request, 1, Holder::call, deadline, always);
  }

  // Null if it would have to wait.
  Lease now(const GpuRequest& request) {
    return block_on(acquire(request, Clock::now())).value_or(std::vector<Lease>(1)).at(0);
  }

  std::function<bool()> always = [] { return true; };
  Allocator allocator{std::vector<Gpu>{{{"0"}, {{{"/dev/0", 0}}}}, {{"1"}, {{{"/dev/1", 1}}}}}};
};

TEST_F(Gpus, SharersAreSpreadOut) {
  const Lease first = now({.count = 1, .shared = true});
  const Lease second = now({.count = 1, .shared = true});
  EXPECT_THAT(first->names, ElementsAre("0"));
  EXPECT_THAT(second->names, ElementsAre("1"));
  EXPECT_TRUE(now({.count = 2, .shared = true}));
  EXPECT_FALSE(now({.count = 1}));
}

TEST_F(Gpus, SharersDoNotPassOneThatWaitsForTheSameGpu) {
  const GpuRequest alone = {.devices = {"0"}};
  const GpuRequest sharing = {.devices = {"0"}, .shared = true};
  const GpuRequest other = {.devices = {"1"}};
  Lease sharer = now(sharing);
  const Event served;
  auto wait = [&]() -> Task<> {
    const auto leases = co_await acquire(alone, never);
    EXPECT_TRUE(leases);
    served.set();
  };
  auto drive = [&]() -> Task<> {
    detach(co_await boost::asio::this_coro::executor, wait());
    co_await sleep_until(after_seconds(0.01));
    const auto passed = co_await acquire(sharing, Clock::now());
    const auto elsewhere = co_await acquire(other, Clock::now());
    EXPECT_FALSE(passed);
    EXPECT_TRUE(elsewhere);
    EXPECT_FALSE(served.is_set());
    sharer.reset();
    co_await served.wait();
  };
  run_to_end(drive());
}

TEST_F(Gpus, NoneWaitsBehindOneThatWaitsForASandbox) {
  const GpuRequest both = {.count = 2};
  const GpuRequest one = {.count = 1};
  Lease of_sandbox = allocator.take_over({"0"}, false);
  const Event served;
  auto wait = [&]() -> Task<> {
    best_effort(co_await acquire(both, never));
    served.set();
  };
  auto drive = [&]() -> Task<> {
    detach(co_await boost::asio::this_coro::executor, wait());
    co_await sleep_until(after_seconds(0.01));
    auto passed = co_await acquire(one, Clock::now());
    EXPECT_TRUE(passed);
    passed = {};
    of_sandbox.reset();
    co_await served.wait();
  };
  run_to_end(drive());
}

TEST_F(Gpus, ANameGivenTwiceIsRefused) {
  const GpuRequest twice = {.devices = {"0", "0"}, .shared = true};
  EXPECT_EQ(block_on(acquire(twice, never)).error().code, ErrorCode::invalid_request);
}

}  // namespace
}  // namespace dsec::gpu
