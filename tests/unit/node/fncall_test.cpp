#include <gmock/gmock.h>

#include <boost/asio/this_coro.hpp>

#include "node/fncall/fair_queue.h"
#include "node/fncall/lru_cache.h"
#include "node/fncall/output_comparison.h"
#include "node/fncall/program.h"

namespace dsec::node {
namespace {

using testing::ElementsAre;

bool is_right(std::string_view output, std::string_view expected, OutputRule rule = {}) {
  return !find_difference(output, expected, rule);
}

TEST(OutputComparison, TokensIgnoreOnlyBlanks) {
  EXPECT_TRUE(is_right(" 1\t2\r\n\n", "1 2"));
  EXPECT_TRUE(is_right("\n", ""));
  for (const char* wrong : {"", "1", "1 2 3", "12", "1 2.0"}) EXPECT_FALSE(is_right(wrong, "1 2"));
  EXPECT_FALSE(is_right(std::string_view("1\0", 2), "1"));
}

TEST(OutputComparison, FloatsAreCloseAndIntegersEqual) {
  const OutputRule rule = {Compare::floats, 1e-6};
  EXPECT_TRUE(is_right("yes 2.0000001 1e9 -0", "yes 2 1000000100.0 0", rule));
  EXPECT_FALSE(is_right("1000000008", "1000000007", rule));
  EXPECT_FALSE(is_right("1000000008.0", "1000000007", rule));
  EXPECT_FALSE(is_right("0.000002", "0", rule));
  for (const char* wrong : {"nan", "inf", "1e999", "0x1p0", "1.0x", ""})
    EXPECT_FALSE(is_right(wrong, "1.0", rule)) << wrong;
  EXPECT_FALSE(is_right("1", "inf", rule));
}

TEST(OutputComparison, JsonIsComparedByValue) {
  const OutputRule rule = {.is_json = true};
  EXPECT_TRUE(is_right(R"({"b": [1.0, "\u00e9"], "a": null})", R"({"a":null,"b":[1,"é"]})", rule));
  EXPECT_TRUE(is_right("NaN", "NaN", rule));
  for (const char* wrong : {"", "[]", "[1,1]", R"(["1"])", "[true]", "[1] 2", "[1.0000001]", "1"})
    EXPECT_FALSE(is_right(wrong, "[1]", rule)) << wrong;
  EXPECT_FALSE(is_right("100000000000000000001", "100000000000000000000", rule));
  EXPECT_FALSE(is_right("9007199254740992.0", "9007199254740993", rule));
  EXPECT_TRUE(is_right("1e+20", "100000000000000000000", rule));
  EXPECT_FALSE(is_right(R"({"a":1,"a":1})", R"({"a":1,"b":1})", rule));
  EXPECT_FALSE(is_right(std::string(100'000, '['), "[]", rule));
}

TEST(LruCache, DropsTheLeastRecentlyUsed) {
  LruCache<int> cache(10);
  for (const char* key : {"a", "b"}) cache.add(key, std::make_shared<int>(), 4);
  EXPECT_TRUE(cache.find("a"));
  cache.add("c", std::make_shared<int>(), 4);
  cache.add("too large", std::make_shared<int>(), 11);
  EXPECT_TRUE(cache.find("a") && cache.find("c"));
  EXPECT_FALSE(cache.find("b") || cache.find("too large"));
}

TEST(Program, TwoProjectsShareNeitherCompilesNorSlots) {
  const FnCallSpec spec = {.language = "c", .code = {"code"}};
  const Language language = {.source = "main.c", .compile = {"cc"}, .run = {"./main"}};
  const LayerStack images = {.images = {std::make_shared<layers::PinnedImage>()}};
  auto step_for = [&](const char* project) {
    return Program(spec, &language, project, "image", images).compile_step();
  };
  EXPECT_EQ(digest_of_step(step_for("one")), digest_of_step(step_for("one")));
  EXPECT_NE(digest_of_step(step_for("one")), digest_of_step(step_for("other")));
  EXPECT_NE(step_for("one").setting.identity, step_for("other").setting.identity);
}

// Enters each ticket in turn, then has those that run leave one by one. Gives the order of entry.
std::vector<size_t> order_of_entry(FairQueue::Limits limits, std::vector<FairQueue::Ticket> tickets,
                                   size_t leaving) {
  FairQueue queue(limits);
  std::vector<size_t> entered;
  auto enter = [&](size_t index) -> Task<> {
    const Result<> admitted = co_await queue.enter(tickets[index], never);
    if (admitted) entered.push_back(index);
  };
  auto drive = [&]() -> Task<> {
    const Executor executor = co_await boost::asio::this_coro::executor;
    for (size_t index = 0; index < tickets.size(); ++index) detach(executor, enter(index));
    for (size_t left = 0; left <= leaving; ++left) {
      // Each wait lets every task that is ready take its next step.
      for (int turn = 0; turn < 20; ++turn) co_await sleep_until(Clock::now());
      if (left < leaving) queue.leave(tickets[entered.at(left)]);
    }
  };
  run_to_end(drive());
  return entered;
}

TEST(FairQueue, OneProgramGetsHalfOfThePlaces) {
  EXPECT_THAT(
      order_of_entry({4, 99}, {{"p", 1}, {"p", 1}, {"p", 1}, {"p", 2}, {"p", 3}, {"p", 4}}, 0),
      ElementsAre(0, 1, 3, 4));
}

TEST(FairQueue, TheProjectWithTheFewestGoesFirst) {
  EXPECT_THAT(order_of_entry({2, 9}, {{"a", 1}, {"a", 2}, {"a", 3}, {"a", 4}, {"b", 1}}, 3),
              ElementsAre(0, 1, 4, 2, 3));
}

TEST(FairQueue, MemoryLimitsHoldStepsBackButNeverOneAlone) {
  const std::vector<FairQueue::Ticket> tickets = {{"p", 1, 60}, {"p", 2, 200}, {"p", 3, 10}};
  EXPECT_THAT(order_of_entry({9, 100}, tickets, 0), ElementsAre(0));
  EXPECT_THAT(order_of_entry({9, 100}, tickets, 1), ElementsAre(0, 1));
}

TEST(FairQueue, OneProgramGetsHalfOfTheMemory) {
  EXPECT_THAT(order_of_entry({9, 100}, {{"p", 1, 50}, {"p", 1, 50}, {"p", 2, 50}}, 0),
              ElementsAre(0, 2));
}

TEST(FairQueue, AStepMayTakeSeveralPlacesOrGoFirst) {
  EXPECT_THAT(order_of_entry({2, 9}, {{"p", 1, 0, 2}, {"p", 2}, {"p", 3, 0, 2, true}}, 1),
              ElementsAre(0, 2));
}

}  // namespace
}  // namespace dsec::node
