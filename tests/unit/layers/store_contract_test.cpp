#include <gmock/gmock.h>

#include <random>

#include "base/text.h"
#include "base/units.h"
#include "layers/store_rigs.h"

namespace dsec::layers {
namespace {

using enum ObjectStore::IfPresent;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

std::string noise(size_t size, unsigned seed) {
  std::minstd_rand generator(seed);
  std::string block(4099, '\0');  // a prime, so that no two parts are alike
  for (char& byte : block) byte = static_cast<char>(generator() >> 8);
  std::string bytes;
  while (bytes.size() < size) bytes.append(block, 0, size - bytes.size());
  return bytes;
}

// `here_` and `there_` are two nodes on one store.
class StoreContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "quirky_fs") quirky_.emplace();
    here_ = open(0, "here");
    there_ = open(1, "there");
  }

  std::unique_ptr<ObjectStore> open(int host, const std::string& writer) {
    std::string location = scratch_.path + "/store";
    if (quirky_) location = quirky_->mount_of(host) + "/store";
    if (GetParam() == "seaweedfs") {
      location = concat("s3://dsec/a b/", prefix_, "?endpoint=", seaweedfs_endpoint());
    }
    return open_store({location, writer, scratch_.path + "/spool"}).value();
  }

  std::vector<std::string> names(const std::string& folder) {
    std::vector<std::string> found;
    const auto objects = there_->list(folder).value();
    for (const auto& listed : objects) found.push_back(listed.name);
    return found;
  }

  static void publish(ObjectStore& store, const std::string& key, std::string_view bytes,
                      ObjectStore::IfPresent if_present) {
    const auto draft = store.draft().value();
    for (size_t at = 0; at < bytes.size(); at += 300'000) {
      draft->append(bytes.substr(at, 300'000)).value();
    }
    const auto published = draft->publish(key, if_present);
    EXPECT_TRUE(published) << published.error().message;
  }

  const ScopedVariables variables_{test_aws_variables()};
  const test::ScratchDir scratch_;
  const std::string prefix_ = random_hex(8);
  std::optional<QuirkyFs> quirky_;
  std::unique_ptr<ObjectStore> here_;
  std::unique_ptr<ObjectStore> there_;
};

TEST_P(StoreContract, ANodeThatMissedAnObjectSeesItComeAndGo) {
  const auto expect_missing = [&] {
    EXPECT_EQ(there_->get("a/b").value(), std::nullopt);
    EXPECT_EQ(there_->size_of("a/b").value(), std::nullopt);
    EXPECT_THAT(names("a"), IsEmpty());
    const auto object = there_->open("a/b").value();
    EXPECT_TRUE(!object || object->read(0, 9).value().empty());
  };
  for (int round = 0; round < 2; ++round) {
    expect_missing();
    here_->put("a/b", "bytes", keep).value();
    EXPECT_EQ(there_->get("a/b").value(), "bytes");
    EXPECT_EQ(there_->size_of("a/b").value(), 5);
    here_->remove("a/b").value();
  }
  expect_missing();
  EXPECT_TRUE(there_->remove("a/b"));
  EXPECT_TRUE(there_->remove("never/written"));
}

TEST_P(StoreContract, KeepsOrReplaces) {
  here_->put("a/b", "one", keep).value();
  there_->put("a/b", "two", keep).value();
  EXPECT_EQ(there_->get("a/b").value(), "one");
  const ObjectStore::Listed before = there_->list("a").value().at(0);
  EXPECT_EQ(before.size, 3);
  EXPECT_NEAR(before.modified_at, unix_seconds(), 1200);
  EXPECT_EQ(there_->list("a").value().at(0).version, before.version);

  here_->put("a/b", "new", replace).value();
  EXPECT_NE(there_->list("a").value().at(0).version, before.version);
  EXPECT_EQ(there_->get("a/b").value(), "new");

  here_->remove("a/b").value();
  there_->put("a/b", "", keep).value();
  EXPECT_EQ(here_->get("a/b").value(), "");
  EXPECT_EQ(here_->size_of("a/b").value(), 0);
}

TEST_P(StoreContract, ReadsRangesOfDraftsOfAnySize) {
  for (const size_t size : {size_t{0}, size_t{10}, 3 * MiB, 32 * MiB + 1}) {
    const std::string key = concat("objects/", size);
    const std::string bytes = noise(size, 1);
    publish(*here_, key, bytes, keep);
    const auto object = there_->open(key).value();
    EXPECT_TRUE(object->read(0, SIZE_MAX).value() == bytes) << size;
    EXPECT_EQ(object->read(size / 2, 3).value(), bytes.substr(size / 2, 3));
    EXPECT_EQ(object->read(size - size % 7, 99).value(), bytes.substr(size - size % 7));
    EXPECT_EQ(object->read(size, 1).value(), "");
    EXPECT_EQ(object->read(size + MiB, 1).value(), "");
    EXPECT_EQ(object->read(0, 0).value(), "");
  }
}

TEST_P(StoreContract, ReplacesALargeObjectOnlyIfAsked) {
  here_->put("a/b", "damaged", keep).value();
  const std::string bytes = noise(17 * MiB, 2);
  publish(*there_, "a/b", bytes, keep);
  EXPECT_EQ(here_->size_of("a/b").value(), 7);
  publish(*there_, "a/b", bytes, replace);
  EXPECT_TRUE(here_->get("a/b").value() == bytes);
}

TEST_P(StoreContract, ShowsNothingOfADraft) {
  auto draft = here_->draft().value();
  draft->append(noise(2 * MiB, 3)).value();
  EXPECT_THAT(names("objects"), IsEmpty());
  draft.reset();
  if (GetParam() == "seaweedfs") return;
  const std::string root = quirky_ ? quirky_->mount_of(1) : scratch_.path;
  EXPECT_TRUE(std::filesystem::is_empty(root + "/store/tmp"));
}

TEST_P(StoreContract, OtherProcessesLeaveADraftAlone) {
  const auto draft = here_->draft().value();
  draft->append("mine").value();
  open(1, "her");
  open(1, "here-too");
  open(0, "")->put("a/other", "theirs", keep).value();
  draft->publish("a/b", keep).value();
  EXPECT_THAT(names("a"), UnorderedElementsAreArray({"b", "other"}));
}

TEST_P(StoreContract, RacingWritersLeaveOneWholeObject) {
  const std::array versions{noise(200 * KiB, 4), noise(300 * KiB, 5)};
  here_->put("a/replaced", versions[0], keep).value();
  std::array<std::string, 6> kept;
  {
    std::vector<std::jthread> threads;
    for (size_t index = 0; index < kept.size(); ++index) {
      threads.emplace_back([&, index] {
        ObjectStore& store = index % 2 == 0 ? *here_ : *there_;
        publish(store, "new/kept", versions[index % 2], keep);
        kept[index] = store.get("new/kept").value().value_or("");
        // SeaweedFS makes each loser of its lock on a key wait a second.
        for (int round = GetParam() == "seaweedfs" ? 1 : 5; round > 0; --round) {
          publish(store, "a/replaced", versions[index % 2], replace);
          const auto seen = store.get("a/replaced").value();
          EXPECT_TRUE(seen == versions[0] || seen == versions[1]) << seen.value_or("").size();
        }
      });
    }
  }
  EXPECT_TRUE(kept[0] == versions[0] || kept[0] == versions[1]);
  EXPECT_EQ(std::ranges::count(kept, kept[0]), kept.size());
}

TEST_P(StoreContract, ListsEveryNameOfOneFolder) {
  std::vector<std::string> wanted{".build%2Fx", "a b+c&<d>?#=", "x:1@sha256",
                                  std::string(255, 'n')};
  const size_t count = GetParam() == "seaweedfs" ? 1001 : 150;  // over a page
  while (wanted.size() < count) wanted.push_back(concat(wanted.size()));
  for (const std::string& name : wanted) here_->put("names/" + name, "", keep).value();
  here_->put("names2/other", "", keep).value();
  std::vector<std::string> found = names("names");
  std::ranges::sort(found);
  std::ranges::sort(wanted);
  EXPECT_EQ(found, wanted);
}

TEST_P(StoreContract, RefusesKeysThatAreNotFolderAndName) {
  for (const char* key : {"", "a", "a/", "/a", "../a", "a/..", "a/b/c", "a/\n", "tmp/a"}) {
    EXPECT_FALSE(here_->put(key, "", replace)) << key;
    EXPECT_FALSE(here_->get(key)) << key;
    EXPECT_FALSE(here_->open(key)) << key;
    EXPECT_FALSE(here_->size_of(key)) << key;
    EXPECT_FALSE(here_->remove(key)) << key;
  }
  EXPECT_FALSE(here_->list(".."));
}

INSTANTIATE_TEST_SUITE_P(, StoreContract, testing::Values("directory", "quirky_fs", "seaweedfs"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace dsec::layers
