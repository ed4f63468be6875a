#include "layers/import/compose.h"

#include <gmock/gmock.h>

#include "layers/names/image_name.h"

namespace dsec::layers {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

ImageRecord image_of(const std::vector<std::pair<std::string, int64_t>>& layers) {
  ImageRecord record;
  for (const auto& [digest, size] : layers) {
    record.info.layers.push_back({.digest = digest, .size = size});
    push_layer(record.stack, digest);
  }
  return record;
}

RecordPtr shared(ImageRecord record) { return std::make_shared<ImageRecord>(std::move(record)); }

TEST(Compose, OnlyAdjacentSmallLayersMerge) {
  ImageRecord record = image_of({{"a", 1}, {"b", 9}, {"big", 10}, {"c", 1}, {"huge", 99}});
  const std::vector<Stack> runs = runs_to_merge(record, 10);
  ASSERT_THAT(runs, ElementsAre(ElementsAre("a", "b")));
  EXPECT_THAT(runs_to_merge(record, 0), IsEmpty());
  replace_run(record, runs[0], "ab");
  EXPECT_THAT(record.stack, ElementsAre("ab", "big", "c", "huge"));
  EXPECT_EQ(record.info.layers[1].merged_into, "ab");
  EXPECT_THAT(runs_to_merge(record, 10), IsEmpty());
}

TEST(Compose, InheritedLayersMergeOnlyWithEachOther) {
  ImageRecord record = image_of({{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}});
  record.inherited = 2;
  EXPECT_THAT(runs_to_merge(record, 10), ElementsAre(ElementsAre("a", "b"), ElementsAre("c", "d")));
}

TEST(Compose, ARunIsBounded) {
  std::vector<std::pair<std::string, int64_t>> layers(20, {"", 9});
  for (size_t index = 0; index < layers.size(); ++index)
    layers[index].first = std::to_string(index);
  EXPECT_THAT(runs_to_merge(image_of(layers), 10),
              ElementsAre(testing::SizeIs(17), testing::SizeIs(3)));
}

TEST(Compose, APackedImageAsAPartLeavesOutBaseAndToolkits) {
  const std::vector<RecordPtr> images = {shared(image_of({{"base", 1}})),
                                         shared(image_of({{"work", 1}})),
                                         shared(image_of({{"kit", 1}}))};
  const ImageRecord first = packed_record(images, true, {.digest = "one"});
  EXPECT_THAT(stack_of(first, Role::base), ElementsAre("base", "work", "kit", "one"));
  EXPECT_THAT(stack_of(first, Role::part), ElementsAre("work", "one"));
  EXPECT_THAT(runs_to_merge(first, 10), IsEmpty());

  const ImageRecord again = packed_record(std::vector{shared(first)}, false, {.digest = "two"});
  EXPECT_THAT(stack_of(again, Role::part), ElementsAre("work", "one", "two"));
  const std::vector<RecordPtr> moved = {shared(image_of({{"other", 1}})), shared(again)};
  const ImageRecord over = packed_record(moved, true, {.digest = "three"});
  EXPECT_THAT(over.stack, ElementsAre("other", "work", "one", "two", "three"));
  EXPECT_EQ(over.info.layers.size(), 5);
}

TEST(ImageName, OnlyANameWithAHostIsPulledUnasked) {
  for (const char* name : {"base", "repo:v3", "team/repo:v3", "a.b", ".build/1f", "localhost"}) {
    EXPECT_EQ(registry_source_for(name, ""), "") << name;
  }
  for (const std::string name : {"r.test/a", "r:5000/a/b:v1", "localhost/a"}) {
    EXPECT_EQ(registry_source_for(name, "hub.test"), "docker://" + name);
  }
  EXPECT_EQ(registry_source_for("docker://python", ""), "docker://python");
  EXPECT_EQ(registry_source_for("team/repo", "hub.test"), "docker://hub.test/team/repo");
  EXPECT_EQ(registry_source_for(".build/1f", "hub.test"), "");
}

TEST(ImageName, MayEndInARegistrysDigest) {
  const std::string pinned = "r.test/a@sha256:" + std::string(64, 'a');
  EXPECT_EQ(full_image_name("docker://" + pinned), pinned);
  EXPECT_FALSE(full_image_name("r.test/a@sha256:abc"));
  EXPECT_FALSE(full_image_name(".hidden/a"));
}

}  // namespace
}  // namespace dsec::layers
