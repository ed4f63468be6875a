#include "dockerfile/site.h"

#include <gtest/gtest.h>

#include "api/fake_node.h"

namespace dsec::dockerfile {
namespace {

TEST(Site, KeepsCallingASandboxWhoseWorkMakesNoCalls) {
  test::FakeNode node;
  WorkerPool workers(1);
  const Workshop workshop = {.sandboxes = node, .images = node, .workers = workers};
  const Caller caller;
  const BuildRequest request;
  const OnProgress on_progress;
  Reporter reporter(on_progress);
  Site site(workshop, caller, request, reporter, /*idle_seconds=*/0.004);

  const Work wait_for_a_call = [&](const Box& /*box*/) -> Task<Result<>> {
    const Deadline give_up = after_seconds(30);
    while (node.last_call().starts_with("create")) {
      if (Clock::now() > give_up) co_return platform_fault("nothing called the sandbox");
      co_await sleep_until(after_seconds(0.001));
    }
    co_return Result<>();
  };
  EXPECT_TRUE(block_on(site.in_sandbox("image", "/", wait_for_a_call)));
  EXPECT_TRUE(node.last_call().starts_with("stop"));
}

}  // namespace
}  // namespace dsec::dockerfile
