#include "cluster/member/placement_book.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "http/scratch_dir.h"

namespace dsec::cluster {
namespace {

class Book : public testing::Test {
 protected:
  // The node that the key is recorded for afterwards.
  std::string claim(const std::string& node, int64_t turn, bool only_if_unseen = false) {
    const Claim request = {"key", {node, turn, 1}, only_if_unseen};
    const Claimed claimed = block_on(book_->claim("project", request)).value();
    EXPECT_EQ(claimed.is_granted, claimed.placement.node == node);
    return claimed.placement.node;
  }

  void reopen() {
    book_.reset();
    book_ = PlacementBook::open(path_, false).value();
  }

  test::ScratchDir dir_;
  std::string path_ = dir_.path + "/placements.db";
  std::unique_ptr<PlacementBook> book_ = PlacementBook::open(path_, false).value();
};

TEST_F(Book, EachTurnIsGrantedOnceEvenAcrossARestart) {
  EXPECT_FALSE(book_->since());
  EXPECT_EQ(claim("a", 1), "a");
  reopen();
  EXPECT_TRUE(book_->since());
  EXPECT_EQ(claim("b", 1), "a");
  EXPECT_EQ(claim("b", 2), "b");
  EXPECT_EQ(claim("c", 2), "b");
  EXPECT_FALSE(block_on(book_->find("another", "key")).value());
}

TEST_F(Book, APlacementThatAnotherCreateHasSeenIsNotLeftUnasked) {
  claim("a", 1);
  EXPECT_EQ(claim("b", 2, true), "b");
  ASSERT_TRUE(block_on(book_->find("project", "key")).value());
  EXPECT_EQ(claim("c", 3, true), "b");
  EXPECT_EQ(claim("c", 3), "c");
}

TEST_F(Book, YesterdaysKeysCountAndOlderOnesAreErased) {
  const auto today = static_cast<int64_t>(unix_seconds() / key_seconds);
  const auto store = meta::open_sqlite(path_).value();
  auto key_of = [](int64_t day) { return concat("days/", day, "/", to_hex("project"), "/key"); };
  ASSERT_TRUE(store->put(key_of(today - 2), R"({"node":"old","turn":9,"count":1})"));
  ASSERT_TRUE(store->put(key_of(today - 1), R"({"node":"a","turn":1,"count":1})"));
  ASSERT_TRUE(store->put("pruned", concat(today - 2)));
  reopen();
  EXPECT_EQ(claim("b", 1), "a");
  EXPECT_FALSE(store->get(key_of(today - 2)).value());
  EXPECT_TRUE(store->get(key_of(today)).value());
}

}  // namespace
}  // namespace dsec::cluster
