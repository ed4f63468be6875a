#include "layers/names/names.h"

#include <gmock/gmock.h>

#include <functional>
#include <utility>

#include "http/scratch_dir.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

class WatchedStore final : public ObjectStore {
 public:
  explicit WatchedStore(const std::string& location)
      : real_(open_store({.location = location}).value()) {}

  Clock::time_point asked_at() const { return asked_at_; }
  void before_next_removal(std::function<void()> act) { before_removal_ = std::move(act); }

  Result<std::optional<std::string>> get(const std::string& key) override {
    asked_at_ = Clock::now();
    return real_->get(key);
  }
  Result<> put(const std::string& key, std::string_view bytes, IfPresent if_present) override {
    asked_at_ = Clock::now();
    return real_->put(key, bytes, if_present);
  }
  Result<> remove(const std::string& key) override {
    if (const auto act = std::exchange(before_removal_, nullptr)) act();
    return real_->remove(key);
  }

  Result<std::unique_ptr<Draft>> draft() override { return real_->draft(); }
  Result<std::unique_ptr<Object>> open(const std::string& key) override { return real_->open(key); }
  Result<std::optional<uint64_t>> size_of(const std::string& key) override {
    return real_->size_of(key);
  }
  Result<std::vector<Listed>> list(const std::string& folder) override {
    return real_->list(folder);
  }
  Result<> remove_drafts_of(const std::string& writer) override {
    return real_->remove_drafts_of(writer);
  }
  double settle_seconds() const override { return 0; }

 private:
  std::unique_ptr<ObjectStore> real_;
  std::atomic<Clock::time_point> asked_at_;
  std::function<void()> before_removal_;
};

// Two nodes with one store.
class NamesTest : public testing::Test {
 protected:
  static ImageRecord naming(const std::string& name, std::string_view image) {
    ImageRecord record = {.project = "p"};
    record.info.name = name;
    record.info.digest = digest_of(image);
    return record;
  }

  Clock::time_point checked_at(const std::string& name) {
    return ours_.table().get(name_id("p", name)).value().checked_at;
  }

  test::ScratchDir folder_;
  WatchedStore store_{folder_.path + "/store"};
  std::unique_ptr<meta::Store> our_copy_ = meta::open_sqlite(folder_.path + "/ours").value();
  std::unique_ptr<meta::Store> their_copy_ = meta::open_sqlite(folder_.path + "/theirs").value();
  Names ours_{store_, *our_copy_};
  Names theirs_{store_, *their_copy_};
};

TEST_F(NamesTest, ANameIsAsOldAsTheQuestionToTheStore) {
  const Clock::time_point began = Clock::now();
  ASSERT_TRUE(ours_.put(naming("a:1", "old")));
  EXPECT_GE(checked_at("a:1"), began);
  EXPECT_LE(checked_at("a:1"), store_.asked_at());

  ASSERT_TRUE(theirs_.put(naming("a:1", "new")));
  const Clock::time_point moved_at = Clock::now();
  ASSERT_EQ(ours_.look_up("p", "a:1").value()->info.digest, digest_of("new"));
  EXPECT_GE(checked_at("a:1"), moved_at);
  EXPECT_LE(checked_at("a:1"), store_.asked_at());

  // The same record, whose version is learnt from a listing.
  ASSERT_TRUE(ours_.refresh_all());
  EXPECT_LE(checked_at("a:1"), store_.asked_at());
}

TEST_F(NamesTest, ErasingByDigestSparesANameThatHasJustMoved) {
  for (const char* name : {"a:1", "b:1", "c:1"}) ASSERT_TRUE(ours_.put(naming(name, "old")));
  store_.before_next_removal([&] { ASSERT_TRUE(theirs_.put(naming("b:1", "new"))); });
  EXPECT_TRUE(ours_.erase("p", digest_of("old")).value());

  EXPECT_EQ(theirs_.look_up("p", "a:1").value(), nullptr);
  EXPECT_EQ(theirs_.look_up("p", "c:1").value(), nullptr);
  const RecordPtr moved = theirs_.look_up("p", "b:1").value();
  ASSERT_NE(moved, nullptr);
  EXPECT_EQ(moved->info.digest, digest_of("new"));
}

TEST_F(NamesTest, AnUnreadableRecordIsErasedByName) {
  ASSERT_TRUE(store_.put("names/" + name_id("p", "a:1"), "{", ObjectStore::IfPresent::replace));
  ASSERT_FALSE(ours_.look_up("p", "a:1"));
  EXPECT_TRUE(ours_.erase("p", "a:1").value());
  EXPECT_EQ(ours_.look_up("p", "a:1").value(), nullptr);
}

}  // namespace
}  // namespace dsec::layers
