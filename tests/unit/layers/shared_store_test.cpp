#include <filesystem>
#include <thread>

#include "base/text.h"
#include "json/json.h"
#include "layers/catalog_fixture.h"
#include "layers/gc/collector.h"
#include "layers/gc/survey.h"
#include "layers/membership.h"

namespace dsec::layers {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A store in which another node answers a sweep with a claim, which shows only after `seconds`.
class LateClaimStore final : public ObjectStore {
 public:
  LateClaimStore(const std::string& location, const std::string& layer, double seconds)
      : real_(open_store({.location = location}).value()),
        claim_(json::dump(DigestList{.digests = {layer}})),
        seconds_(seconds) {}

  bool saw_sweep() const { return shows_at_ != never; }

  Result<> put(const std::string& key, std::string_view bytes, IfPresent if_present) override {
    DSEC_TRY(real_->put(key, bytes, if_present));
    if (key.starts_with(sweeps_folder)) shows_at_ = after_seconds(seconds_);
    return {};
  }
  Result<std::vector<Listed>> list(const std::string& folder) override {
    if (Clock::now() >= shows_at_) DSEC_TRY(real_->put("claims/0b-1", claim_, IfPresent::keep));
    return real_->list(folder);
  }

  Result<std::unique_ptr<Draft>> draft() override { return real_->draft(); }
  Result<std::unique_ptr<Object>> open(const std::string& key) override { return real_->open(key); }
  Result<std::optional<std::string>> get(const std::string& key) override {
    return real_->get(key);
  }
  Result<std::optional<uint64_t>> size_of(const std::string& key) override {
    return real_->size_of(key);
  }
  Result<> remove(const std::string& key) override { return real_->remove(key); }
  Result<> remove_drafts_of(const std::string& writer) override {
    return real_->remove_drafts_of(writer);
  }
  double settle_seconds() const override { return seconds_ / 2; }

 private:
  std::unique_ptr<ObjectStore> real_;
  std::string claim_;
  double seconds_;
  Deadline shows_at_ = never;
};

class SharedStoreTest : public CatalogFixture {
 protected:
  Result<GcReport> try_gc(const GcRequest& request = {}) {
    return block_on(catalog_->collect_garbage(caller_, request));
  }
  GcReport gc(const GcRequest& request = {}) { return try_gc(request).value(); }
  void remove(const std::string& name) { ASSERT_TRUE(block_on(catalog_->remove(caller_, name))); }

  void put_in_store(const std::string& key, const std::string& text) const {
    std::filesystem::create_directories(
        std::filesystem::path(dir_ + "/store/" + key).parent_path());
    std::filesystem::rename(write("staged", text), dir_ + "/store/" + key);
  }

  // As the release that kept names in the server's database left it.
  void make_name_local(const std::string& name) {
    const std::string path = paths_under("store/names").at(0);
    auto record = json::parse<ImageRecord>(contents_of(path)).value();
    record.info.name = name;
    const std::string text =
        concat(R"({"format":1,"project":"default","info":)", json::dump(record.info),
               R"(,"stack":)", json::dump(record.stack), "}");
    remove("image");
    ASSERT_TRUE(metadata_->put("images/default " + name, text));
  }

  void restart() {
    stop();
    start();
    catalog_->finish_adoption();
  }

  const std::string first_ = write("first.tar", tar_of({file("f", noise(300'000))}));
  const std::string second_ = write("second.tar", tar_of({file("g", "g")}));
};

TEST_F(SharedStoreTest, GcRemovesAllOfAnUnnamedLayerAndNothingElse) {
  import(second_, "kept");
  const std::vector<std::string> objects = paths_under("store/objects");
  const ImageInfo doomed = import(first_);
  remove("image");

  const GcReport planned = gc({.dry_run = true});
  EXPECT_EQ(paths_under("store/layers").size(), 2);
  const GcReport done = gc();
  EXPECT_EQ(done.layers_removed, 1);
  EXPECT_EQ(done.layers_kept, 1);
  EXPECT_GT(done.bytes_freed, doomed.layers.at(0).stored_size);
  EXPECT_EQ(planned.bytes_freed, done.bytes_freed);
  EXPECT_EQ(paths_under("store/objects"), objects);
  EXPECT_EQ(paths_under("store/index").size(), 1);
  EXPECT_THAT(paths_under("store/sweeps"), IsEmpty());
}

TEST_F(SharedStoreTest, AnObjectThatAnotherLayerHasStays) {
  const std::string contents = noise(300'000);
  import(write("a.tar", tar_of({file("a", contents)})));
  import(write("b.tar", tar_of({file("b", contents)})), "kept");
  ASSERT_EQ(paths_under("store/objects").size(), 3);
  remove("image");
  EXPECT_EQ(gc().layers_removed, 1);
  EXPECT_EQ(paths_under("store/objects").size(), 2);
}

TEST_F(SharedStoreTest, APinKeepsAnImageThatLostItsNameAcrossARestart) {
  const ImageInfo info = import(first_);
  Pin pinned = pin().value();
  remove("image");
  EXPECT_THAT(gc().holding_nodes, ElementsAre("0a"));
  stop();
  start();
  EXPECT_EQ(gc().layers_removed, 0);
  pinned = catalog_->pin_again("default", info.digest, Role::base);
  ASSERT_TRUE(pinned);
  catalog_->finish_adoption();
  EXPECT_EQ(gc().layers_removed, 0);
  pinned.reset();
  EXPECT_EQ(gc().layers_removed, 1);
}

TEST_F(SharedStoreTest, AnotherNodesClaimHoldsUntilThatNodeIsForgotten) {
  const ImageInfo info = import(first_);
  remove("image");
  put_in_store("nodes/0b", json::dump(NodeNote{.writer = "b0"}));
  put_in_store("tmp/b0-0123456789abcdef", "a draft");
  put_in_store("claims/0b-1", json::dump(DigestList{.digests = {info.layers.at(0).digest}}));
  EXPECT_THAT(gc().holding_nodes, ElementsAre("0b"));
  EXPECT_EQ(paths_under("store/objects").size(), 2);

  EXPECT_EQ(try_gc({.forget_nodes = {"../names"}}).error().code, ErrorCode::not_found);
  EXPECT_EQ(try_gc({.forget_nodes = {"0a"}}).error().code, ErrorCode::invalid_request);
  EXPECT_EQ(gc({.forget_nodes = {"0b"}}).layers_removed, 1);
  EXPECT_TRUE(eventually([&] { return paths_under("store/tmp").empty(); }));
}

TEST_F(SharedStoreTest, AClaimMadeDuringASweepIsHeeded) {
  const ImageInfo info = import(first_);
  remove("image");
  ASSERT_EQ(gc({.dry_run = true}).layers_removed, 1);
  LateClaimStore objects(options_.store.location, info.layers.at(0).digest, 0.5);
  LayerStore store(objects);
  Names names(objects, *metadata_);
  Claims claims(objects, options_.node, objects.settle_seconds());
  const Collector collector = {&store, &names, &claims, options_.node, objects.settle_seconds()};
  EXPECT_EQ(collect_garbage(collector, {}, {}).value().layers_removed, 0);
  EXPECT_TRUE(objects.saw_sweep());
  EXPECT_EQ(paths_under("store/objects").size(), 2);
}

TEST_F(SharedStoreTest, ASurveyReadsAManifestThatWasMissingBefore) {
  import(first_);
  gc();
  const std::string manifest = paths_under("store/layers").at(0);
  const auto objects = open_store({.location = options_.store.location}).value();
  LayerStore store(*objects);
  Names names(*objects, *metadata_);
  Claims claims(*objects, "0b", 0);
  Survey survey(store, names, claims, "0b");
  const std::string object = "sha256:" + objects->list("objects").value().at(0).name;

  std::filesystem::rename(manifest, dir_ + "/away");
  ASSERT_TRUE(survey.extend());
  EXPECT_FALSE(survey.is_used(object));
  std::filesystem::rename(dir_ + "/away", manifest);
  ASSERT_TRUE(survey.extend_claims());
  EXPECT_TRUE(survey.is_used(object));
}

TEST_F(SharedStoreTest, AnImportWaitsOutASweepOfItsLayer) {
  const ImageInfo info = import(first_);
  remove("image");
  gc({.dry_run = true});
  const DigestList sweep = {.digests = {info.layers.at(0).digest},
                            .expires_at = unix_seconds() + 600};
  put_in_store("sweeps/0b-1", json::dump(sweep));
  const std::jthread other_node([&] {
    EXPECT_TRUE(eventually([&] { return !paths_under("store/claims").empty(); }));
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    for (const char* folder : {"layers", "objects", "sweeps"}) {
      for (const std::string& path : paths_under(concat("store/", folder))) {
        std::filesystem::remove(path);
      }
    }
  });
  import(first_);
  EXPECT_THAT(paths_under("store/sweeps"), IsEmpty());
  EXPECT_EQ(paths_under("store/objects").size(), 2);
}

TEST_F(SharedStoreTest, TheSweepOfADeadNodeExpires) {
  const ImageInfo info = import(first_);
  put_in_store("sweeps/0b-1", json::dump(DigestList{.digests = {info.layers.at(0).digest},
                                                    .expires_at = unix_seconds() - 1}));
  EXPECT_TRUE(try_import(first_, "again"));
}

TEST_F(SharedStoreTest, ANameThatCannotBeReadStopsGcAndHidesNoOther) {
  import(first_);
  const std::string path = paths_under("store/names").at(0);
  import(second_, "kept");
  put_in_store("names/" + path.substr(path.rfind('/') + 1), R"({"format":2})");
  stop();
  std::filesystem::remove(dir_ + "/meta.db");
  start();
  EXPECT_THAT(try_gc().error().message, HasSubstr("a newer DSec wrote it"));
  EXPECT_EQ(block_on(catalog_->list(caller_)).value().size(), 1);
  EXPECT_EQ(paths_under("store/layers").size(), 2);
  remove("image");
  EXPECT_TRUE(try_gc());
}

TEST_F(SharedStoreTest, ANameThatCannotBeReadDoesNotRunItsOldImage) {
  import(first_);
  const std::string path = paths_under("store/names").at(0);
  put_in_store("names/" + path.substr(path.rfind('/') + 1), R"({"format":2})");
  restart();
  EXPECT_THAT(pin().error().message, HasSubstr("a newer DSec wrote it"));
}

TEST_F(SharedStoreTest, AStoreThatHasGoneIsNotMadeAgain) {
  const ImageInfo info = import(first_);
  stop();
  std::filesystem::rename(dir_ + "/store", dir_ + "/unmounted");
  restart();
  EXPECT_EQ(pin().value()->info.digest, info.digest);
  EXPECT_THAT(try_import(second_).error().message, HasSubstr("is it mounted?"));
  EXPECT_FALSE(give_up_claims(*metadata_));
  ASSERT_FALSE(std::filesystem::exists(dir_ + "/store"));
  std::filesystem::rename(dir_ + "/unmounted", dir_ + "/store");
  EXPECT_TRUE(try_import(second_));
}

TEST_F(SharedStoreTest, StepsOfBuildsAreHiddenAndGoByAge) {
  import(first_, ".build/1f");
  EXPECT_THAT(block_on(catalog_->list(caller_)).value(), IsEmpty());
  EXPECT_EQ(gc().layers_removed, 0);
  EXPECT_EQ(gc({.dry_run = true, .build_cache_age = 0}).layers_removed, 1);
  EXPECT_EQ(gc({.build_cache_age = 0}).layers_removed, 1);
}

TEST_F(SharedStoreTest, NamesOfThePreviousReleaseMoveIntoTheStore) {
  const ImageInfo info = import(first_);
  make_name_local("old:latest");
  restart();
  EXPECT_EQ(pin("old").value()->info.digest, info.digest);
  EXPECT_EQ(gc().layers_removed, 0);
  EXPECT_TRUE(eventually([&] { return metadata_->scan("images/").value().empty(); }));
  EXPECT_EQ(paths_under("store/names").size(), 1);
  restart();
  EXPECT_EQ(pin("old").value()->info.digest, info.digest);
}

TEST_F(SharedStoreTest, AnOldNameDoesNotMoveIntoAStoreThatLacksItsLayers) {
  const ImageInfo info = import(first_);
  make_name_local("old:latest");
  options_.store.location = dir_ + "/mistyped";
  restart();
  gc();
  EXPECT_THAT(paths_under("mistyped/names"), IsEmpty());
  options_.store.location = dir_ + "/store";
  restart();
  EXPECT_EQ(gc().layers_removed, 0);
  EXPECT_EQ(pin("old").value()->info.digest, info.digest);
}

TEST_F(SharedStoreTest, AnOldNameThatIsTakenInTheStoreStaysThisNodes) {
  const ImageInfo ours = import(first_);
  make_name_local("old:latest");
  const std::string record = metadata_->get("images/default old:latest").value().value_or("");
  const ImageInfo theirs = import(second_, "old");
  ASSERT_TRUE(metadata_->put("images/default old:latest", record));
  restart();
  EXPECT_EQ(gc().layers_removed, 0);
  const Pin pinned = pin("old").value();
  EXPECT_EQ(pinned->info.digest, ours.digest);
  EXPECT_TRUE(eventually([&] { return paths_under("store/claims").size() == 2; }));
  ASSERT_TRUE(give_up_claims(*metadata_));
  EXPECT_THAT(paths_under("store/claims"), ElementsAre(testing::EndsWith("-names")));
  remove("old");
  EXPECT_EQ(pin("old").value()->info.digest, theirs.digest);
  gc();
  // That pin may have left an ordinary claim, which is written in the background.
  for (const auto& claim : paths_under("store/claims"))
    EXPECT_THAT(claim, testing::Not(testing::EndsWith("-names")));
}

TEST_F(SharedStoreTest, InspectShowsWhoSharesALayer) {
  const std::string common = tar_of({file("common", "c")});
  import(oci_image({common, tar_of({file("own", "1")})}));
  import(oci_image({common}), "other");
  const ImageInfo info = block_on(catalog_->inspect(caller_, "image")).value();
  EXPECT_THAT(info.layers.at(0).shared_with, ElementsAre("other:latest"));
  EXPECT_EQ(info.layers.at(0).shared_count, 1);
  EXPECT_EQ(info.layers.at(1).shared_count, 0);
}

}  // namespace
}  // namespace dsec::layers
