#include "layers/rewrite/export.h"

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "base/text.h"
#include "base/units.h"
#include "layers/digest.h"
#include "layers/memory_layers.h"
#include "layers/rewrite/docker_name.h"
#include "layers/rewrite/layer_tar.h"
#include "layers/rewrite/pax.h"

namespace dsec::layers {
namespace {

using erofs::DataSink;
using erofs::Tree;
using testing::HasSubstr;

WriteBytes append_to(std::string& out) {
  return [&out](std::string_view bytes) {
    out += bytes;
    return Result<>();
  };
}

std::string tar_of_layer(const LayerBytes& layer) {
  std::string tar;
  EXPECT_TRUE(write_layer_tar(layer, append_to(tar)));
  return tar;
}

Result<> export_layers(const std::vector<LayerBytes>& layers, const WriteBytes& write) {
  return export_image(
      {.info = {.name = "image:latest"},
       .layer_count = layers.size(),
       .open_layer = [&](size_t index) -> Result<LayerBytes> { return layers.at(index); },
       .make_scratch_file = []() -> Result<Fd> { return Fd(memfd_create("scratch", MFD_CLOEXEC)); },
       .write = write});
}

std::string refusal_of(const LayerContents& contents) {
  std::string archive;
  const Result<> exported =
      export_layers({layer_of({file("base")}), make_layer(contents)}, append_to(archive));
  EXPECT_EQ(archive.size(), 0);
  return exported ? "none" : exported.error().message;
}

TEST(ContentOrder, BytecodeAndTestsLieApart) {
  const LayerBytes layer =
      layer_of({file("a.pyc", "b"), file("a.py", "s"), file("tests/t.py", "t"),
                file("x/test/t.pyc", "u"), file("b.pyc", "c"), file("latest/z", "z")});
  std::string contents = data_of(layer);
  std::erase(contents, '\0');
  EXPECT_EQ(contents, "szbctu");
  EXPECT_THAT(listing_of(layer),
              testing::IsSupersetOf({"/a.pyc=b", "/b.pyc=c", "/tests/t.py=t", "/x/test/t.pyc=u"}));
}

TEST(ContentOrder, HoldsLittleBackAndSurvivesAnExport) {
  std::vector<Member> members;
  for (unsigned number = 0; number < 16; ++number) {
    for (const char* kind : {"m.pyc", "m.py", "tests/m.py"})
      members.push_back(file(concat(number, "/", kind), noise(600'000 + number, members.size())));
  }
  const LayerBytes layer = layer_of(members);
  const std::string data = data_of(layer);
  EXPECT_LT(data.find(members.front().contents), 5 * MiB);

  const LayerBytes again = layer_of_tar(tar_of_layer(layer));
  EXPECT_TRUE(again.metadata == layer.metadata && data_of(again) == data);
  const std::vector<std::string> listing = listing_of(layer);
  for (const Member& member : members)
    EXPECT_EQ(std::ranges::count(listing, concat("/", member.path, "=", member.contents)), 1);
}

LayerBytes layer_with_holes(uint64_t size) {
  return make_layer([&](Tree& tree, DataSink& data) -> Result<> {
    DSEC_ASSIGN(auto* const inode,
                tree.add("f\xff", {.mode = S_IFREG, .size = size, .sparse = true}));
    erofs::FileWriter file(*inode, data);
    DSEC_TRY(file.write(size / 2, "middle"));
    return file.finish();
  });
}

TEST(LayerTar, ImportsAsTheSameLayer) {
  const LayerBytes layer = layer_of(varied_members());
  EXPECT_TRUE(layer_of_tar(tar_of_layer(layer)).metadata == layer.metadata);
}

TEST(LayerTar, HolesBecomeZerosUnlessTheyAreVast) {
  const LayerBytes small = layer_with_holes(MiB + 1);
  const std::string tar = tar_of_layer(small);
  EXPECT_GT(tar.size(), MiB);
  EXPECT_TRUE(listing_of(layer_of_tar(tar)) == listing_of(small));

  const LayerBytes vast = layer_with_holes(16 * GiB + 1);
  const std::string sparse_tar = tar_of_layer(vast);
  EXPECT_LT(sparse_tar.size(), MiB);
  EXPECT_TRUE(layer_of_tar(sparse_tar).metadata == vast.metadata);
}

TEST(LayerTar, StatesWhatAPlainHeaderCannot) {
  const std::string header = pax_header(
      "f", {.mode = S_IFREG, .mtime = -5, .mtime_nanoseconds = 250'000'000, .size = 8 * GiB});
  EXPECT_THAT(header, HasSubstr("22 mtime=-4.750000000\n19 size=8589934592\n"));
}

TEST(Export, RefusesWhatATarCannotExpressBeforeItWrites) {
  EXPECT_THAT(refusal_of([](Tree& tree, DataSink& /*data*/) -> Result<> {
                DSEC_ASSIGN(auto* const directory, tree.add("d", {}));
                DSEC_TRY(tree.add_child(*directory, ".wh.x", {.mode = S_IFREG}));
                return {};
              }),
              testing::AllOf(HasSubstr("/d/.wh.x"), HasSubstr("begins with .wh.")));
  EXPECT_THAT(refusal_of([](Tree& tree, DataSink& /*data*/) {
                return tree.hide_child(tree.root(), ".wh..opq");
              }),
              HasSubstr("begins with .wh."));
  EXPECT_THAT(refusal_of([](Tree& tree, DataSink& /*data*/) {
                return tree.set_root_attributes({.xattrs = {{"user.a=b", "c"}}});
              }),
              HasSubstr("user.a=b"));
  EXPECT_THAT(refusal_of([](Tree& tree, DataSink& /*data*/) -> Result<> {
                erofs::Inode* directory = &tree.root();
                for (int depth = 0; depth < 50; ++depth) {
                  DSEC_ASSIGN(directory, tree.add_child(*directory, std::string(100, 'd'), {}));
                }
                return {};
              }),
              HasSubstr("over 4095 bytes"));
}

TEST(Export, HoldsARepeatedLayerOnce) {
  const LayerBytes layer = layer_of({file("f", noise(3 * MiB))});
  std::string archive;
  ASSERT_TRUE(export_layers({layer, layer}, append_to(archive)));
  EXPECT_TRUE(archive.contains(tar_of_layer(layer)));
  EXPECT_LT(archive.size(), 4 * MiB);
}

TEST(Export, AnImageWithNoLayersGetsAnEmptyOne) {
  std::string archive;
  ASSERT_TRUE(export_layers({}, append_to(archive)));
  const std::string digest = digest_of(std::string(tar_end_size, '\0'));
  EXPECT_TRUE(archive.contains(R"("diff_ids":[")" + digest + R"("])"));
}

TEST(Export, EndsWhenItsReaderHasGone) {
  int writes = 0;
  const Result<> exported = export_layers({layer_of({file("f")})}, [&](std::string_view /*bytes*/) {
    ++writes;
    return Result<>(invalid_request("gone"));
  });
  EXPECT_EQ(exported.error().message, "gone");
  EXPECT_EQ(writes, 1);
}

TEST(DockerName, IsTheNearestThatDockerAccepts) {
  const std::string hex(64, 'a');
  const StringMap cases = {{"team/a__b--c.d_e:V1", "team/a__b--c.d_e:V1"},
                           {"My_Host.com:5000/Team/App:v1", "my-host.com:5000/team/app:v1"},
                           {"_a___b._c-/_:latest", "a-b-c/x:latest"},
                           {"host:5000/app@sha256:" + hex, "host:5000/app:sha256-" + hex},
                           {"app:v1@sha256:" + hex, "app:v1"},
                           {"SHA256:v1", "image-sha256:v1"},
                           {std::string(250, 'r') + ":" + std::string(130, 't'),
                            std::string(237, 'r') + ":" + std::string(128, 't')}};
  for (const auto& [ours, dockers] : cases)
    EXPECT_EQ(docker_name_for(ours).value().text(), dockers);
  EXPECT_FALSE(docker_name_for("sha256:" + hex));
  EXPECT_EQ(docker_name_for("a:1").value().normalized(), "docker.io/library/a:1");
  EXPECT_EQ(docker_name_for("t/a:1").value().normalized(), "docker.io/t/a:1");
  EXPECT_EQ(docker_name_for("localhost/a:1").value().normalized(), "localhost/a:1");
}

}  // namespace
}  // namespace dsec::layers
