#include "layers/mounted_fixture.h"

// What a layer does to those below it, as overlayfs shows it.
namespace dsec::layers {
namespace {

using testing::ElementsAre;

using Stacking = MountedFixture;

TEST_F(Stacking, AWhiteoutHidesAFileOrATree) {
  mount_image(oci_image({tar_of({file("d/gone"), file("d/kept"), file("tree/a/b")}),
                         tar_of({file("d/.wh.gone"), file(".wh.tree")})}));
  EXPECT_THAT(list(""), ElementsAre("d"));
  EXPECT_THAT(list("d"), ElementsAre("kept"));
}

TEST_F(Stacking, AWhiteoutWithNothingBelowItIsNotListed) {
  mount_tar(
      {file("d/.wh.never"), file("d/real"), file(".wh.top"), {.path = "e/as-device", .type = '3'}});
  EXPECT_THAT(list(""), ElementsAre("d", "e"));
  EXPECT_THAT(list("e"), testing::IsEmpty());
  EXPECT_THAT(list("d"), ElementsAre("real"));
}

TEST_F(Stacking, AnOpaqueDirectoryHidesOnlyLowerLayers) {
  mount_image(oci_image({tar_of({file("d/old"), file("d/sub/old")}),
                         tar_of({file("d/sub/before"), file("d/.wh..wh..opq"), directory_at("d"),
                                 file("d/after")})}));
  EXPECT_THAT(list("d"), ElementsAre("after", "sub"));
  EXPECT_THAT(list("d/sub"), ElementsAre("before"));
}

TEST_F(Stacking, AWhiteoutSparesItsOwnLayer) {
  mount_image(oci_image({tar_of({file("a/old"), file("b/old"), file("f", "old")}),
                         tar_of({file(".wh.a"), file("a/new"), file("b/new"), file(".wh.b"),
                                 file("f", "new"), file(".wh.f"), file("f/.wh.stale")})}));
  EXPECT_THAT(list("a"), ElementsAre("new"));
  EXPECT_THAT(list("b"), ElementsAre("new"));
  EXPECT_EQ(read("f"), "new");
}

TEST_F(Stacking, AnOpaqueRootHidesEveryLowerLayer) {
  mount_image(oci_image({tar_of({file("old")}), tar_of({file(".wh..wh..opq"), file("new")}),
                         tar_of({file("newer")})}));
  EXPECT_THAT(list(""), ElementsAre("new", "newer"));
  EXPECT_EQ(pin().value()->info.layers.size(), 3);
}

TEST_F(Stacking, AnArchiveCannotSteerOverlayfs) {
  mount_image(
      oci_image({tar_of({file("d/old"), file("secret/file")}),
                 tar_of({directory_at("d", {{"SCHILY.xattr.trusted.overlay.opaque", "y"}}),
                         directory_at("e", {{"SCHILY.xattr.trusted.overlay.redirect", "/secret"}}),
                         file("e/own")})}));
  EXPECT_THAT(list("d"), ElementsAre("old"));
  EXPECT_THAT(list("e"), ElementsAre("own"));
}

TEST_F(Stacking, RepeatedAndEmptyLayers) {
  const std::string repeated = tar_of({file("f", "repeated"), file(".wh.g")});
  mount_image(oci_image({repeated, tar_of({}), tar_of({file("f", "middle"), file("g"), file("h")}),
                         repeated, tar_of({}), ""}));
  EXPECT_THAT(list(""), ElementsAre("f", "h"));
  EXPECT_EQ(read("f"), "repeated");
  EXPECT_EQ(pin().value()->info.layers.size(), 6);
  EXPECT_EQ(pin().value()->layers.size(), 3);
}

TEST_F(Stacking, AufsBookkeepingIsLeftOut) {
  mount_image(oci_image(
      {tar_of({file("gone")}),
       tar_of({file(".wh..wh.aufs"), file(".wh..wh.plnk/1.2", "linked"),
               hard_link("f", ".wh..wh.plnk/1.2"), hard_link(".wh.gone", ".wh..wh.aufs")})}));
  EXPECT_THAT(list(""), ElementsAre("f"));
  EXPECT_EQ(read("f"), "linked");
}

}  // namespace
}  // namespace dsec::layers
