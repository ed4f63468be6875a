#include <gmock/gmock.h>

#include <map>
#include <thread>

#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "http/scratch_dir.h"
#include "meta/etcd/keys.h"
#include "support_program.h"

namespace dsec::meta {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::Pair;

const std::string& etcd_url() {
  static const test::SupportProgram server("etcd", "");
  return server.address();
}

// The first member is never there.
std::unique_ptr<SharedStore> open_shared(const std::string& prefix) {
  return open_etcd({{"http://127.0.0.1:1", etcd_url()}, prefix}).value();
}

template <class Reply = Empty>
Reply ask_etcd(std::string_view path, const std::string& request) {
  return etcd::Gateway({{etcd_url()}}).call<Reply>(path, request, 60).value();
}

int64_t current_revision() {
  etcd::Gateway gateway({{etcd_url()}});
  int64_t revision = 0;
  EXPECT_TRUE(etcd::read_prefix(gateway, "nothing", revision));
  return revision;
}

void compact() {
  ask_etcd("kv/compaction", concat(R"({"physical":true,"revision":)", current_revision(), "}"));
}

bool soon(const std::function<bool()>& holds) {
  for (const Deadline deadline = after_seconds(60); Clock::now() < deadline;) {
    if (holds()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return false;
}

class AnyStore : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<Store> open() const {
    if (GetParam() == "etcd") return open_shared(dir_.path);
    return open_sqlite(dir_.path + "/meta.db").value();
  }

  static std::vector<std::string> keys(Store& store, std::string_view prefix) {
    std::vector<std::string> found;
    const auto entries = store.scan(prefix).value();
    for (const Entry& entry : entries) found.push_back(entry.key);
    return found;
  }

  test::ScratchDir dir_;
};

INSTANTIATE_TEST_SUITE_P(Each, AnyStore, testing::Values("sqlite", "etcd"),
                         [](const auto& each) { return each.param; });

TEST_P(AnyStore, PutsReplacesAndErases) {
  const auto store = open();
  EXPECT_EQ(store->get("k").value(), std::nullopt);
  ASSERT_TRUE(store->put("k", "one"));
  ASSERT_TRUE(store->put("k", "t\0\xffo"s));
  EXPECT_EQ(store->get("k").value(), "t\0\xffo"s);
  ASSERT_TRUE(store->put("k", {}));
  EXPECT_EQ(store->get("k").value(), "");
  ASSERT_TRUE(store->erase("k"));
  ASSERT_TRUE(store->erase("k"));
  EXPECT_EQ(store->get("k").value(), std::nullopt);
}

TEST_P(AnyStore, AppliesEditsInOrder) {
  const auto store = open();
  ASSERT_TRUE(store->put("old", "1"));
  const std::vector<Edit> edits = {{"new", "2"}, {"old", std::nullopt}, {"new", "3"}};
  ASSERT_TRUE(store->apply(edits));
  EXPECT_THAT(keys(*store, ""), ElementsAre("new"));
  EXPECT_EQ(store->get("new").value(), "3");
}

TEST_P(AnyStore, ScansAPrefixInByteOrder) {
  const auto store = open();
  for (const char* key : {"a0", "a/\xff", "a/2", "a/", "a", "a%", "\xff\xff", "a/1"}) {
    ASSERT_TRUE(store->put(key, "v"));
  }
  EXPECT_THAT(keys(*store, "a/"), ElementsAre("a/", "a/1", "a/2", "a/\xff"));
  EXPECT_THAT(keys(*store, "a%"), ElementsAre("a%"));
  EXPECT_THAT(keys(*store, "a/\xff"), ElementsAre("a/\xff"));
  EXPECT_THAT(keys(*store, "\xff"), ElementsAre("\xff\xff"));
  EXPECT_EQ(keys(*store, "").size(), 8);
}

TEST_P(AnyStore, TakesWritesFromManyThreadsAndScansPastAPage) {
  const auto store = open();
  std::vector<std::jthread> writers;
  for (int writer = 0; writer < 4; ++writer) {
    writers.emplace_back([&store, writer] {
      for (int i = 0; i < 260; ++i) EXPECT_TRUE(store->put(concat(writer, "/", i), "v"));
    });
  }
  writers.clear();
  EXPECT_EQ(keys(*store, "").size(), 1040);
}

TEST_P(AnyStore, KeepsWhatWasWrittenForTheNextUser) {
  ASSERT_TRUE(open()->put("k", "kept"));
  EXPECT_EQ(open()->get("k").value(), "kept");
}

TEST_P(AnyStore, ExclusiveWorkLosesNoUpdateAndGivesItsError) {
  const std::shared_ptr<Store> first = open();
  // Only a shared store has other processes.
  const std::shared_ptr<Store> second = GetParam() == "etcd" ? open() : first;
  std::vector<std::jthread> counters;
  for (Store* store : {first.get(), second.get(), second.get()}) {
    counters.emplace_back([store] {
      auto count = [&]() -> Result<> {
        DSEC_ASSIGN(const auto tally, store->get("tally"));
        std::this_thread::yield();
        return store->put("tally", tally.value_or("") + "x");
      };
      for (int round = 0; round < 10; ++round) EXPECT_TRUE(store->exclusively(count));
    });
  }
  counters.clear();
  EXPECT_EQ(first->get("tally").value(), std::string(30, 'x'));
  EXPECT_EQ(first->exclusively([]() -> Result<> { return not_found("mine"); }).error().message,
            "mine");
}

class Following : public testing::Test {
 protected:
  void follow() {
    ASSERT_TRUE(
        follower_->follow({"a/", "b/"}, [this](std::string_view key, const std::string* value) {
          const std::lock_guard lock(mutex_);
          copy_.erase(std::string(key));
          if (value != nullptr) copy_.emplace(key, *value);
        }));
  }

  std::map<std::string, std::string> copy() {
    const std::lock_guard lock(mutex_);
    return copy_;
  }

  std::mutex mutex_;
  std::map<std::string, std::string> copy_;
  std::string prefix_ = random_hex(12) + "/";
  std::unique_ptr<SharedStore> writer_ = open_shared(prefix_);
  std::unique_ptr<SharedStore> follower_ = open_shared(prefix_);
};

TEST_F(Following, GivesWhatWasThereAndThenEachChange) {
  for (const char* key : {"a/1", "b/1", "c/1"}) ASSERT_TRUE(writer_->put(key, "old"));
  follow();
  EXPECT_THAT(copy(), ElementsAre(Pair("a/1", "old"), Pair("b/1", "old")));
  const int64_t revision = follower_->revision();

  ASSERT_TRUE(writer_->erase("a/1"));
  ASSERT_TRUE(writer_->put("b/1", "new"));
  ASSERT_TRUE(writer_->put("c/2", "unwanted"));
  ASSERT_TRUE(open_shared(prefix_ + "other/")->put("a/2", "another cluster's"));
  ASSERT_TRUE(follower_->catch_up());
  EXPECT_THAT(copy(), ElementsAre(Pair("b/1", "new")));
  EXPECT_GT(follower_->revision(), revision);

  ASSERT_TRUE(follower_->put("a/3", ""));
  EXPECT_THAT(copy(), ElementsAre(Pair("a/3", ""), Pair("b/1", "new")));
}

TEST_F(Following, MissesNothingThatWasCompactedAway) {
  ASSERT_TRUE(writer_->put("a/1", "old"));
  // Between its first reading and its watch, etcd forgets what happened.
  bool is_first = true;
  ASSERT_TRUE(follower_->follow({"a/"}, [&](std::string_view key, const std::string* value) {
    const std::lock_guard lock(mutex_);
    copy_[std::string(key)] = value != nullptr ? *value : "erased";
    if (!std::exchange(is_first, false)) return;
    EXPECT_TRUE(writer_->erase("a/1"));
    EXPECT_TRUE(writer_->put("a/2", "new"));
    compact();
  }));
  ASSERT_TRUE(follower_->catch_up());
  EXPECT_THAT(copy(), ElementsAre(Pair("a/1", "erased"), Pair("a/2", "new")));
}

TEST_F(Following, MissesNoErasureAtTheRevisionOfACompaction) {
  ASSERT_TRUE(writer_->put("a/1", "old"));
  ASSERT_TRUE(follower_->follow({"a/"}, [&](std::string_view key, const std::string* value) {
    const std::lock_guard lock(mutex_);
    copy_[std::string(key)] = value != nullptr ? *value : "erased";
    if (value == nullptr) return;
    EXPECT_TRUE(writer_->erase("a/1"));
    compact();
  }));
  ASSERT_TRUE(follower_->catch_up());
  EXPECT_THAT(copy(), ElementsAre(Pair("a/1", "erased")));
}

TEST_F(Following, TakesUpAnEtcdThatHasAnotherHistory) {
  // Their revisions are the same, as they can be after a backup is restored.
  std::map<std::string, test::SupportProgram> members;
  EtcdOptions both = {.prefix = prefix_};
  for (const char* key : {"a/1", "a/2"}) {
    both.urls.push_back(members.try_emplace(key, "etcd", "").first->second.address());
    ASSERT_TRUE(open_etcd({{both.urls.back()}, prefix_}).value()->put(key, "v"));
  }
  follower_ = open_etcd(both).value();
  follow();
  members.erase(copy().begin()->first);
  const std::map<std::string, std::string> other = {{members.begin()->first, "v"}};
  EXPECT_TRUE(soon([&] { return copy() == other; }));
}

TEST_F(Following, IsPresentUntilSoonAfterItEnds) {
  auto becomes = [&](bool wanted) {
    return soon([&] { return writer_->is_present("node").value() == wanted; });
  };
  EXPECT_FALSE(writer_->is_present("node").value());
  follower_->stay_present("node", 2);
  follow();
  EXPECT_TRUE(becomes(true));
  follower_->close();
  EXPECT_TRUE(becomes(false));
}

struct Lease {
  std::string seconds_left;

  static void fields(auto& self, auto&& visit) { visit("TTL", self.seconds_left); }
};

// A request that names the lease of the lock's holder, whose key ends with its id in hex.
std::string lease_of_lock(const std::string& prefix) {
  etcd::Gateway gateway({{etcd_url()}});
  int64_t revision = 0;
  const std::string key =
      etcd::bytes_in(etcd::read_prefix(gateway, prefix + "lock/", revision).value().at(0).key);
  return concat(R"({"ID":")", parse_number<int64_t>(split(key, '/').back(), 16).value(), "\"}");
}

TEST(Etcd, ALockIsKeptWithoutWritesAndALostOneStopsThem) {
  const std::string prefix = random_hex(12) + "/";
  const auto store = open_shared(prefix);
  const Result<> done = store->exclusively([&] {
    const std::string lease = lease_of_lock(prefix);
    int64_t before = INT64_MAX;
    EXPECT_TRUE(soon([&] {
      const int64_t left = etcd::number_in(ask_etcd<Lease>("lease/timetolive", lease).seconds_left);
      return left > std::exchange(before, left);
    }));
    ask_etcd("lease/revoke", lease);
    return store->put("k", "late");
  });
  ASSERT_FALSE(done);
  EXPECT_TRUE(done.error().retryable);
  EXPECT_EQ(store->get("k").value(), std::nullopt);
}

TEST(Etcd, ARefusalIsNotTakenForAnOutage) {
  const auto store = open_shared(random_hex(12) + "/");
  const Error too_large = store->put("k", std::string(2 * MiB, 'x')).error();
  EXPECT_FALSE(too_large.retryable);
  EXPECT_THAT(too_large.message, testing::HasSubstr("refused: 'grpc: received message larger"));

  ask_etcd("maintenance/alarm", R"({"action":"ACTIVATE","memberID":"1","alarm":"NOSPACE"})");
  const Result<> full = store->put("k", "v");
  ask_etcd("maintenance/alarm", R"({"action":"DEACTIVATE","memberID":"1","alarm":"NOSPACE"})");
  EXPECT_TRUE(full.error().retryable);
  EXPECT_THAT(full.error().message, testing::HasSubstr("compact and defragment"));
}

TEST(Etcd, AReadThatACompactionOvertakesMayBeRepeated) {
  int64_t of_the_first_page = current_revision();
  ASSERT_TRUE(open_shared(random_hex(12) + "/")->put("k", "v"));
  compact();
  etcd::Gateway gateway({{etcd_url()}});
  EXPECT_TRUE(etcd::read_prefix(gateway, "any", of_the_first_page).error().retryable);
}

TEST(Etcd, ThatIsAwayGivesARetryableErrorThatNamesIt) {
  const auto value = open_etcd({{"http://127.0.0.1:1"}, "any/"}).value()->get("k");
  ASSERT_FALSE(value);
  EXPECT_TRUE(value.error().retryable);
  EXPECT_THAT(value.error().message, testing::HasSubstr("cannot be reached (http://127.0.0.1:1: "));
}

}  // namespace
}  // namespace dsec::meta
