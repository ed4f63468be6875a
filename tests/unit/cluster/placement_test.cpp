#include "cluster/placement.h"

#include <gmock/gmock.h>

#include "cluster/hashing.h"
#include "cluster/holders.h"

namespace dsec::cluster {
namespace {

class Choosing : public testing::Test {
 protected:
  void make(size_t count, int64_t sandboxes = 100) {
    view_.assign(count,
                 {.info = {.sandboxes = sandboxes, .capacity = 1000, .backends = {"container"}},
                  .answers = true});
    for (Standing& node : view_) nodes_.push_back(&node);
  }

  // How many of `count` each node gets.
  std::vector<int> place(int count, const Needs& needs = {}, size_t choices = 2) {
    std::vector<int> shares(view_.size());
    for (int made = 0; made < count; ++made) {
      Standing* const node = choose(nodes_, holders_.of(image_), needs, choices, random_);
      if (node == nullptr) continue;
      ++node->recent;
      ++shares[static_cast<size_t>(node - view_.data())];
    }
    return shares;
  }

  std::vector<Standing> view_;
  std::vector<Standing*> nodes_;
  Holders holders_;
  int64_t image_ = 7;
  Random random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run
};

TEST_F(Choosing, OnlyAnEligibleNodeIsChosenHoweverRare) {
  const Needs needs = {
      .pools = {"a", "b"}, .labels = {{"rack", "7"}}, .backend = BackendKind::microvm, .gpus = 2};
  const std::vector<std::function<void(Standing&)>> flaws = {
      [](Standing& node) { node.answers = false; },
      [](Standing& node) { node.info.state = NodeState::lost; },
      [](Standing& node) { node.info.cordoned = true; },
      [](Standing& node) { node.info.pool = default_pool; },
      [](Standing& node) { node.info.burst = true; },
      [](Standing& node) { node.info.labels["rack"] = "8"; },
      [](Standing& node) { node.info.backends = {"container"}; },
      [](Standing& node) { node.info.gpus = 1; }};
  make(1000);
  for (size_t index = 0; index < view_.size(); ++index) {
    view_[index].info = {.pool = "b",
                         .labels = {{"rack", "7"}},
                         .capacity = 1000,
                         .gpus = 2,
                         .backends = {"microvm"}};
    if (index != 500) flaws[index % flaws.size()](view_[index]);
    holders_.add(&view_[index], image_);
  }
  EXPECT_EQ(place(20, needs)[500], 20);
  view_[500].info.cordoned = true;
  EXPECT_THAT(place(1, needs), testing::Each(0));
}

TEST_F(Choosing, ItsOwnPlacementsKeepABurstEvenOnAStaleView) {
  make(160);
  const std::vector<int> shares = place(160 * 25);
  EXPECT_LE(std::ranges::max(shares), 28);
}

TEST_F(Choosing, EachOfSeveralPlacersFillsOnlyItsPartOfAGap) {
  make(2, 180);
  view_[0].info.sandboxes = 100;
  for (Standing& node : view_) node.placers = 8;
  EXPECT_THAT(place(20), testing::ElementsAre(15, 5));
}

TEST_F(Choosing, MemoryAndShortagesCountBesideSandboxes) {
  make(3);
  for (Standing& node : view_) node.info.memory_bytes = node.info.available_bytes = 100;
  view_[0].info.available_bytes = 20;
  view_[1].info.short_of = "disk";
  EXPECT_THAT(place(50, {}, 3), testing::ElementsAre(0, 0, 50));
  EXPECT_NEAR(use_of(nodes_, {}), (0.8 + 1 + 0.15) / 3, 1e-9);
}

TEST_F(Choosing, AHolderOfTheLayersIsPreferredButGetsNoHotSpot) {
  make(100);
  view_[3].info.sandboxes += 50;
  holders_.add(&view_[3], image_);
  EXPECT_EQ(place(8)[3], 8);
  EXPECT_EQ(place(1000)[3], 0);

  view_[4].info.sandboxes = 900;
  view_[4].recent = 0;
  holders_.add(&view_[4], ++image_);
  EXPECT_EQ(place(8)[4], 0);
}

TEST_F(Choosing, ANodeIsTakenToHoldOnlyItsLastImages) {
  make(1);
  for (size_t image = 0; image <= images_held_by_a_node; ++image)
    holders_.add(view_.data(), static_cast<int64_t>(image));
  EXPECT_TRUE(holders_.of(0).empty());
  EXPECT_EQ(holders_.of(1).size(), 1);
  holders_.forget(view_.data());
  EXPECT_TRUE(holders_.of(1).empty());
}

// A change would give every key another home in the middle of an upgrade.
TEST(Hashing, IsTheSameInEveryRelease) {
  EXPECT_EQ(rank_of(hash_of({"default", "key"}), hash_of({"0123abcd"})), 0xAC617CBF4F5B8968U);
  EXPECT_NE(hash_of({"ab", "c"}), hash_of({"a", "bc"}));
}

}  // namespace
}  // namespace dsec::cluster
