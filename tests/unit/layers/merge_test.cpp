#include "layers/rewrite/merge.h"

#include <gmock/gmock.h>

#include "base/units.h"
#include "layers/memory_layers.h"

namespace dsec::layers {
namespace {

using erofs::DataSink;
using erofs::Tree;
using testing::ElementsAre;
using testing::HasSubstr;

Result<LayerBytes> try_merge(const std::vector<LayerBytes>& layers,
                             const LeaveOut& leave_out = {}) {
  return try_make_layer(
      [&](Tree& tree, DataSink& data) { return merge_layers(layers, leave_out, tree, data); });
}

LayerBytes merge(const std::vector<std::vector<Member>>& tars, const LeaveOut& leave_out = {}) {
  std::vector<LayerBytes> layers;
  for (const auto& members : tars) layers.push_back(layer_of(members));
  return try_merge(layers, leave_out).value();
}

TEST(Merge, OneLayerStaysTheSame) {
  EXPECT_TRUE(merge({varied_members()}).metadata == layer_of(varied_members()).metadata);
  EXPECT_THAT(listing_of(merge({})), ElementsAre());
}

TEST(Merge, TheHighestEntryWinsAndTheRestIsNotCopied) {
  const LayerBytes merged =
      merge({{file("d/a", "old"), file("d/b", "b"), file("e/f", "f"), file("g", "g")},
             {file("d/a", "new"), symbolic_link("e", "d"), file(".wh.g")}});
  EXPECT_THAT(listing_of(merged),
              ElementsAre("/d/", "/d/a=new", "/d/b=b", "/e -> d", "/g deleted"));
  EXPECT_EQ(merged.data_size, 2 * 4096);
}

TEST(Merge, ADirectoryOverAnythingElseIsOpaque) {
  const LayerBytes merged =
      merge({{file("deleted/0"), file("file/0"), file("link/0"), file("opaque/0"), file("plain/0")},
             {file(".wh.deleted"), file("file"), symbolic_link("link", "plain"),
              file("opaque/.wh..wh..opq"), file("opaque/1")},
             {file("deleted/2"), directory_at("file"), directory_at("link"), file("opaque/2"),
              file("plain/.wh.below")}});
  EXPECT_THAT(listing_of(merged),
              ElementsAre("/deleted/ opaque", "/deleted/2=", "/file/ opaque", "/link/ opaque",
                          "/opaque/ opaque", "/opaque/1=", "/opaque/2=", "/plain/",
                          "/plain/0=", "/plain/below deleted"));
}

TEST(Merge, AnOpaqueRootIsIgnored) {
  const LayerBytes merged = merge({{file("a")}, {file(".wh..wh..opq"), file("b")}});
  EXPECT_TRUE(merged.metadata == layer_of({file("a"), file("b")}).metadata);
}

TEST(Merge, HardLinksOutliveTheirFirstName) {
  const LayerBytes merged =
      merge({{file("a", "old"), hard_link("b", "a"), hard_link("d/c", "a")}, {file("a", "new")}});
  const LayerBytes expected = layer_of({file("b", "old"), hard_link("d/c", "b"), file("a", "new")});
  EXPECT_TRUE(merged.metadata == expected.metadata);
}

TEST(Merge, LeavesOutPathsWithAllBelowThem) {
  std::vector<std::string> asked;
  const LayerBytes merged =
      merge({{file("a/cache/x", "x"), file("a/kept", "k"), hard_link("same", "a/cache/x")},
             {file("a/cache/y", "y"), file("a/.wh.cached")}},
            [&](std::string_view path) {
              asked.emplace_back(path);
              return path.starts_with("/a/cache");
            });
  EXPECT_THAT(listing_of(merged), ElementsAre("/a/", "/a/kept=k", "/same=x"));
  EXPECT_THAT(asked, ElementsAre("/a", "/a/cache", "/a/cached", "/a/kept", "/same"));
  EXPECT_EQ(merged.data_size, 2 * 4096);
}

TEST(Merge, KeepsHoles) {
  const LayerBytes sparse = make_layer([](Tree& tree, DataSink& data) -> Result<> {
    DSEC_ASSIGN(auto* const inode,
                tree.add("f", {.mode = S_IFREG, .size = GiB + 1, .sparse = true}));
    erofs::FileWriter file(*inode, data);
    DSEC_TRY(file.write(5 * MiB, noise(3 * MiB)));
    DSEC_TRY(file.write(GiB, "z"));
    return file.finish();
  });
  EXPECT_TRUE(try_merge({sparse}).value().metadata == sparse.metadata);
}

TEST(Merge, ReadsDataInRisingOrder) {
  LayerBytes layer = layer_of({file("z", "1"), file("m/n", "2"), file("a", "3")});
  std::vector<uint64_t> offsets;
  layer.read_data = [&](uint64_t offset, std::span<char> /*buffer*/) {
    offsets.push_back(offset);
    return Result<>();
  };
  ASSERT_TRUE(try_merge({layer}));
  EXPECT_THAT(offsets, ElementsAre(0, 4096, 8192));
}

TEST(Merge, TakesAnyDepth) {
  const LayerBytes deep = make_layer([](Tree& tree, DataSink& /*data*/) -> Result<> {
    erofs::Inode* directory = &tree.root();
    for (int depth = 0; depth < 50'000; ++depth) {
      DSEC_ASSIGN(directory, tree.add_child(*directory, "d", {}));
    }
    return {};
  });
  EXPECT_TRUE(try_merge({deep}).value().metadata == deep.metadata);
}

TEST(Merge, PassesFaultsOn) {
  LayerBytes layer = layer_of({file("a", "a")});
  layer.read_data = [](uint64_t /*offset*/, std::span<char> /*buffer*/) -> Result<> {
    return platform_fault("the store is down");
  };
  EXPECT_EQ(try_merge({layer}).error().message, "the store is down");
  layer.metadata.pop_back();
  EXPECT_THAT(try_merge({layer}).error().message, HasSubstr("corrupt"));
}

}  // namespace
}  // namespace dsec::layers
