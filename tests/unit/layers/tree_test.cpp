#include <gmock/gmock.h>

#include "layers/memory_layers.h"

namespace dsec::layers {
namespace {

using erofs::Inode;
using erofs::Tree;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Tree, NamesGivenByParentMeanNothingSpecial) {
  const LayerBytes layer = make_layer([](Tree& tree, erofs::DataSink& /*data*/) -> Result<> {
    DSEC_ASSIGN(Inode* const file, tree.add_child(tree.root(), ".wh.a", {.mode = S_IFREG}));
    DSEC_TRY(tree.link_child(tree.root(), ".wh..wh..opq", *file));
    DSEC_TRY(tree.add_child(tree.root(), ".wh..wh.plnk", {}));
    DSEC_TRY(tree.add(".wh..wh.aufs", {}));
    return tree.hide_child(tree.root(), "b");
  });
  EXPECT_THAT(listing_of(layer),
              ElementsAre("/.wh..wh..opq=", "/.wh..wh.plnk/", "/.wh.a=", "/b deleted"));
}

TEST(Tree, RefusesWhatIsNoName) {
  Tree tree;
  for (const std::string& name :
       std::vector<std::string>{"", ".", "..", "a/b", {'a', '\0'}, std::string(256, 'n')}) {
    EXPECT_FALSE(tree.add_child(tree.root(), name, {})) << name;
    EXPECT_FALSE(tree.hide_child(tree.root(), name)) << name;
  }
  EXPECT_FALSE(tree.link_child(tree.root(), "loop", tree.root()));
}

TEST(Tree, AnOpaqueRootIsPlacedAsAnOpaqueDirectory) {
  const LayerBytes layer = make_layer([](Tree& tree, erofs::DataSink& /*data*/) -> Result<> {
    for (const char* path : {".wh..wh..opq", ".wh.old", "new"}) DSEC_TRY(tree.add(path, {}));
    DSEC_TRY(tree.place_at("/opt//tool/"));
    EXPECT_FALSE(tree.root().opaque);
    return {};
  });
  EXPECT_THAT(listing_of(layer),
              ElementsAre("/opt/", "/opt/tool/ opaque", "/opt/tool/new/", "/opt/tool/old deleted"));
}

TEST(Tree, PlacingKeepsCustomaryModes) {
  auto modes_along = [](std::string_view path) {
    Tree tree;
    tree.root().attributes.mode = S_IFDIR | 0750;
    EXPECT_TRUE(tree.place_at(path));
    std::vector<uint32_t> modes;
    for (const Inode* at = &tree.finish();; at = at->children.begin()->second) {
      modes.push_back(at->attributes.mode & 07777);
      if (at->children.empty()) return modes;
    }
  };
  EXPECT_THAT(modes_along("/"), ElementsAre(0750));
  EXPECT_THAT(modes_along("/tmp"), ElementsAre(0755, 01777));
  EXPECT_THAT(modes_along("/var/tmp/x"), ElementsAre(0755, 0755, 01777, 0750));
  EXPECT_THAT(modes_along("/root/tmp/x"), ElementsAre(0755, 0700, 0755, 0750));
}

TEST(Tree, RefusesABadPlace) {
  EXPECT_THAT(Tree().place_at("opt").error().message, HasSubstr("not absolute"));
  EXPECT_THAT(Tree().place_at("/../opt").error().message, HasSubstr("climbs out"));
  EXPECT_THAT(Tree().place_at("/" + std::string(256, 'n')).error().message, HasSubstr("255"));
}

}  // namespace
}  // namespace dsec::layers
