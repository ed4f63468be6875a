#include "node/lifecycle/records.h"

#include <gtest/gtest.h>

#include "base/units.h"
#include "node/mortal_store.h"

namespace dsec::node {
namespace {

Record record(std::string id) {
  return {.project = "p", .key = "k", .info = {.id = std::move(id)}};
}

TEST(Records, ACohortIsWholeOrAbsentWhereverTheServerDies) {
  const std::vector cohort = {record("a"), record("b"), record("c")};
  for (int writes = 0; writes <= 6; ++writes) {
    MortalStore store;
    store.writes_left = writes;
    const bool added = Records(store).add(cohort, "").has_value();
    EXPECT_EQ(added, writes == 6);
    store.writes_left = 1000;
    EXPECT_EQ(Records(store).load_live().value().size(), added ? 3 : 0) << writes;
  }
}

TEST(Records, ACohortThatCouldNotBeWrittenLeavesItsKeyUnused) {
  const std::vector cohort = {record("a"), record("b"), record("c")};
  for (int writes = 0; writes <= 6; ++writes) {
    MortalStore store;
    store.writes_left = writes;
    const bool added = Records(store).add(cohort, "").has_value();
    EXPECT_EQ(Records(store).find_key("p", "k").value().has_value(), added) << writes;
  }
}

TEST(Records, OneFromBeforeSnapshotsLoads) {
  MortalStore store;
  store.rows["node/live/a"] = R"({"format":1,"project":"p","handle":"h","key":null,
      "keep_until":null,"info":{"id":"a","state":"running","image_digests":["sha256:1"]}})";
  const std::vector<Record> live = Records(store).load_live().value();
  ASSERT_EQ(live.size(), 1);
  EXPECT_EQ(live[0].handle, "h");
  EXPECT_TRUE(live[0].snapshots.empty());
  EXPECT_FALSE(live[0].mounted_at);
}

TEST(Records, AnEndedSandboxAndItsKeyAreKeptForADay) {
  MortalStore store;
  Records records(store);
  ASSERT_TRUE(records.prune(unix_seconds()));
  ASSERT_TRUE(records.add(std::vector{record("a")}, ""));
  ASSERT_TRUE(records.archive(record("a")));
  ASSERT_TRUE(records.prune(unix_seconds() + (23 * 3600)));
  EXPECT_EQ(records.find("a").value().value_or(Record()).info.state, SandboxState::removed);
  EXPECT_TRUE(records.find_key("p", "k").value());
  EXPECT_FALSE(records.find_key("other", "k").value());
  ASSERT_TRUE(records.prune(unix_seconds() + (26 * 3600)));
  EXPECT_EQ(store.rows.size(), 1);
}

TEST(Records, FormatOneOpensAndANewerOneIsRefused) {
  MortalStore store;
  store.rows["node/live/a"] =
      R"({"format":1,"project":"default","handle":"0123456789abcdef","key":null,
    "keep_until":null,"info":{"id":"a","state":"running","spec":{"container_image":"base","max_lifetime":60}}})";
  const Record loaded = Records(store).load_live().value().at(0);
  EXPECT_EQ(loaded.handle, "0123456789abcdef");
  EXPECT_EQ(loaded.info.spec.max_lifetime, 60);
  store.rows["node/live/a"] = R"({"format":2})";
  EXPECT_TRUE(Records(store).load_live().error().message.contains("newer DSec"));
}

}  // namespace
}  // namespace dsec::node
