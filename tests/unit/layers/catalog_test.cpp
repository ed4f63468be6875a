#include <filesystem>
#include <thread>

#include "base/file.h"
#include "base/text.h"
#include "layers/catalog_fixture.h"
#include "layers/digest.h"
#include "layers/store/naming.h"

namespace dsec::layers {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class CatalogTest : public CatalogFixture {
 protected:
  std::vector<std::string> names() {
    std::vector<std::string> found;
    const auto images = block_on(catalog_->list(caller_)).value();
    found.reserve(images.size());
    for (const ImageInfo& info : images) found.push_back(info.name);
    return found;
  }

  Result<> remove(const std::string& name) { return block_on(catalog_->remove(caller_, name)); }
  LocalLayer local_layer() { return *pin().value()->layers.at(0); }

  static std::string folder_of(const LocalLayer& layer) {
    return std::filesystem::path(layer.data_path).parent_path();
  }

  std::string largest_object() const {
    return std::ranges::max(paths_under("store/objects"), {}, [](const std::string& path) {
      return std::filesystem::file_size(path);
    });
  }

  void restart_with_an_empty_cache() {
    stop();
    std::filesystem::remove_all(dir_ + "/cache");
    start();
  }

  const std::string contents_ = noise(700'000) + std::string(600'000, '\0');
  const std::string base_ = tar_of({file("f", contents_)});
  const std::string source_ = write("base.tar", base_);
};

TEST_F(CatalogTest, FindsAnImageByNameOrDigest) {
  const std::string full = "registry.example.com:5000/team/sphinx-9658:official";
  const ImageInfo info = import(source_, "base");
  for (const char* name : {"repo:v3", "localhost:5000/django__django", full.c_str()}) {
    import(source_, name);
  }
  EXPECT_THAT(names(),
              ElementsAre("base:latest", "localhost:5000/django__django:latest", full, "repo:v3"));
  for (const std::string& name :
       std::vector<std::string>{"base", "base:latest", full, info.digest}) {
    EXPECT_EQ(pin(name).value()->info.digest, info.digest);
    EXPECT_EQ(block_on(catalog_->inspect(caller_, name)).value().digest, info.digest);
  }
  ASSERT_TRUE(remove(info.digest));
  EXPECT_THAT(names(), IsEmpty());
}

TEST_F(CatalogTest, AMissingImageSaysHowToImportIt) {
  const Error error = pin("repo:v3").error();
  EXPECT_EQ(error.code, ErrorCode::not_found);
  EXPECT_THAT(error.message, HasSubstr("dsec image import SOURCE repo:v3"));
  EXPECT_EQ(remove("repo:v3").error().code, ErrorCode::not_found);
}

TEST_F(CatalogTest, NamesBelongToAProject) {
  const ImageInfo info = import(source_);
  caller_.project = "other";
  EXPECT_THAT(names(), IsEmpty());
  EXPECT_FALSE(pin());
  EXPECT_FALSE(pin(info.digest));
  EXPECT_FALSE(remove("image"));
}

TEST_F(CatalogTest, ANameMovesOnlyToAWholeImage) {
  const ImageInfo first = import(source_);
  EXPECT_FALSE(try_import(write("cut.tar", base_.substr(0, 5000))));
  EXPECT_EQ(pin().value()->info.digest, first.digest);
  const ImageInfo second = import(write("other.tar", tar_of({file("g", "g")})));
  EXPECT_EQ(pin().value()->info.digest, second.digest);
  EXPECT_FALSE(pin(first.digest));
}

TEST_F(CatalogTest, AKnownLayerIsSharedWithoutBeingRead) {
  import(source_, "base");
  const OciLayout layout(dir_ + "/oci");
  layout.write_index({layout.add_image({base_, tar_of({file("g", "g")})})});
  const std::string blob = gzip(base_);
  ASSERT_TRUE(write_file(AT_FDCWD, layout.path_of_blob(blob), std::string(blob.size(), 'x')));
  import("oci:" + dir_ + "/oci");
  EXPECT_TRUE(std::ranges::any_of(progress_, &ImportProgress::shared));
  EXPECT_FALSE(progress_.back().shared);
  EXPECT_EQ(local_layer().data_path, pin("base").value()->layers.at(0)->data_path);
  EXPECT_EQ(paths_under("store/layers").size(), 2);
}

TEST_F(CatalogTest, ConcurrentImportsOfOneLayerKeepOneCopy) {
  const std::vector<std::string> sources = {source_, oci_image({base_})};
  std::vector<std::jthread> callers;
  for (size_t i = 0; i < 8; ++i) {
    callers.emplace_back([&, i] {
      const ImportRequest request = {.source = sources[i % 2], .name = concat("n", i)};
      const Images::OnProgress no_progress;
      EXPECT_TRUE(block_on(catalog_->import(caller_, request, no_progress)));
    });
  }
  callers.clear();
  EXPECT_EQ(names().size(), 8);
  EXPECT_EQ(list_names(AT_FDCWD, dir_ + "/cache").value().size(), 1);
  EXPECT_EQ(paths_under("store/objects").size(), 2);
  EXPECT_TRUE(eventually([&] { return paths_under("store/tmp").empty(); }));
}

TEST_F(CatalogTest, LocalCopiesGoWithTheLastNameAndPin) {
  import(source_);
  import(source_, "second");
  const LocalLayer layer = local_layer();
  ASSERT_TRUE(remove("image"));
  auto pinned = pin("second").value();
  ASSERT_TRUE(remove("second"));
  EXPECT_TRUE(contents_of(layer.data_path).starts_with(contents_));
  pinned.reset();
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(folder_of(layer)); }));

  import(source_);
  EXPECT_TRUE(progress_.back().shared);
  ASSERT_TRUE(remove("image"));
  EXPECT_THAT(paths_under("cache"), IsEmpty());
}

TEST_F(CatalogTest, ARestartKeepsNamesAndSealedCopies) {
  const ImageInfo info = import(oci_image({base_}, R"({"User":"7"})"));
  const auto outlives_the_catalog = pin().value();
  stop();
  start();
  EXPECT_EQ(pin().value()->info.config.user, "7");
  EXPECT_EQ(pin(info.digest).value()->layers.at(0)->data_path,
            outlives_the_catalog->layers.at(0)->data_path);
}

TEST_F(CatalogTest, ACopyThatIsNotKnownToBeWholeIsMadeAgain) {
  import(source_);
  const std::string data = contents_of(local_layer().data_path);
  const std::string metadata = contents_of(local_layer().metadata_path);
  for (const bool lose_seal : {true, false}) {
    const LocalLayer layer = local_layer();
    stop();
    if (lose_seal) std::filesystem::remove(folder_of(layer) + "/seal.json");
    ASSERT_TRUE(
        write_file(AT_FDCWD, layer.data_path, std::string(lose_seal ? data.size() : 9, 'x')));
    start();
    EXPECT_FALSE(std::filesystem::exists(folder_of(layer)));
    EXPECT_TRUE(contents_of(local_layer().data_path) == data);
    EXPECT_TRUE(contents_of(local_layer().metadata_path) == metadata);
  }
}

TEST_F(CatalogTest, ADamagedStoreIsAPlatformFaultThatAnImportMends) {
  const std::string source = oci_image({base_});
  const ImageInfo info = import(source);
  const std::string manifest = dir_ + "/store/layers/" + hex_of(info.layers.at(0).digest);
  for (const std::string& path : {largest_object(), manifest}) {
    std::string bytes = contents_of(path);
    bytes[path == manifest ? bytes.rfind("sha256:") + 9 : bytes.size() / 2] ^= 1;
    ASSERT_TRUE(write_file(AT_FDCWD, path, bytes));
    restart_with_an_empty_cache();
    const auto refused = pin();
    ASSERT_FALSE(refused);
    EXPECT_EQ(refused.error().code, ErrorCode::platform_fault);
    EXPECT_THAT(refused.error().message, AllOf(HasSubstr("damaged"), HasSubstr("import")));

    import(source);
    restart_with_an_empty_cache();
    EXPECT_TRUE(contents_of(local_layer().data_path).starts_with(contents_));
  }
}

TEST_F(CatalogTest, ALayerOfANewerFormatIsRefused) {
  import(source_);
  ASSERT_TRUE(write_file(AT_FDCWD, paths_under("store/layers").at(0), R"({"format":2})"));
  restart_with_an_empty_cache();
  EXPECT_THAT(pin().error().message, HasSubstr("a newer DSec wrote it"));
}

TEST_F(CatalogTest, ARestartRemovesOnlyThisNodesDrafts) {
  const std::string ours = new_draft_name(metadata_->get("layers/writer").value().value_or(""));
  write("store/tmp/" + ours, "ours");
  const std::string foreign = write("store/tmp/" + new_draft_name("0123456789abcdef"), "theirs");
  stop();
  start();
  stop();
  EXPECT_TRUE(
      eventually([&] { return paths_under("store/tmp") == std::vector<std::string>{foreign}; }));
}

TEST_F(CatalogTest, ShuttingDownAbandonsAnImport) {
  // Reading this would take many minutes: its one file is a terabyte of holes.
  const std::string endless =
      write("endless.tar", tar_of({file("f", "", {{"size", "1000000000000"}})}));
  std::filesystem::resize_file(endless, 1'000'000'100'000);
  const ImportRequest request = {.source = endless, .name = "endless"};
  const Images::OnProgress shut_down = [this](const ImportProgress& /*step*/) -> Task<> {
    catalog_->shut_down();
    co_return;
  };
  const auto info = block_on(catalog_->import(caller_, request, shut_down));
  EXPECT_THAT(info.error().message, HasSubstr("shutting down"));
  EXPECT_THAT(paths_under("cache"), IsEmpty());
  EXPECT_TRUE(eventually([&] { return paths_under("store/tmp").empty(); }));
  EXPECT_THAT(try_import(source_).error().message, HasSubstr("shutting down"));
}

}  // namespace
}  // namespace dsec::layers
