#include "base/text.h"
#include "layers/catalog_fixture.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class Sources : public CatalogFixture {
 protected:
  static std::vector<std::string> diff_ids(const ImageInfo& info) {
    std::vector<std::string> ids;
    ids.reserve(info.layers.size());
    for (const LayerInfo& layer : info.layers) ids.push_back(layer.diff_id);
    return ids;
  }

  static std::string for_platform(const std::string& descriptor, std::string_view os,
                                  std::string_view architecture) {
    return concat(descriptor, R"(,"platform":{"os":")", os, R"(","architecture":")", architecture,
                  "\"}");
  }

  // As Docker wrote it until version 24. It stores a repeated layer as a link.
  std::string old_docker_archive() const {
    const std::string config = config_for({one_, two_, one_});
    const std::string config_name = hex_of(digest_of(config)) + ".json";
    const std::string id(63, 'a');
    return tar_of(
        {directory_at(id + "1"), file(id + "1/layer.tar", one_), file(id + "2/layer.tar", two_),
         symbolic_link(id + "3/layer.tar", "../" + id + "1/layer.tar"), file(config_name, config),
         file("manifest.json",
              concat(R"([{"Config":")", config_name, R"(","RepoTags":null,"Layers":[")", id,
                     "1/layer.tar\",\"", id, "2/layer.tar\",\"", id, "3/layer.tar\"]}]"))});
  }

  const std::string one_ = tar_of({file("one", noise(300'000))});
  const std::string two_ = tar_of({file("two", "2")});
  const std::string layout_dir_ = dir_ + "/lay:out";
  const OciLayout layout_{layout_dir_};
};

TEST_F(Sources, CompressionDoesNotChangeTheImage) {
  const ImageInfo plain = import(write("plain", one_));
  EXPECT_THAT(diff_ids(plain), ElementsAre(digest_of(one_)));
  const std::string in_two_members = gzip(one_.substr(0, 700)) + gzip(one_.substr(700));
  const std::string in_two_frames = zstd(one_.substr(0, 700)) + zstd(one_.substr(700));
  for (const std::string& bytes : {gzip(one_), in_two_members, gzip(one_) + std::string(99, '\0'),
                                   zstd(one_), in_two_frames, zstd(zstd(one_))}) {
    const ImageInfo compressed = import(write("compressed", bytes));
    EXPECT_EQ(compressed.digest, plain.digest);
    EXPECT_EQ(diff_ids(compressed), diff_ids(plain));
  }
  ASSERT_EQ(run_program({"xz", "-0", dir_ + "/plain"}), 0);
  EXPECT_EQ(import(dir_ + "/plain.xz").digest, plain.digest);
}

// Stores hold these digests, so a change here needs a new format version.
TEST_F(Sources, TheSameTarAlwaysGivesTheSameDigests) {
  const ImageInfo info =
      import(write("t", tar_of({file("d/f", noise(300'000), {{"SCHILY.xattr.user.a", "b"}}),
                                hard_link("g", "d/f"), symbolic_link("s", "g"), file("d/.wh.w")})));
  EXPECT_EQ(info.layers.at(0).digest,
            "sha256:ba62607c6e272dfd7818faf931cc1fb875be2aa252fa07c507c15424a7cd8d15");
  EXPECT_EQ(info.digest, "sha256:e155abc3467523eeaf34bb1b3df1a34b332c83f58aec381071403490b06a7d28");
}

TEST_F(Sources, TheConfigurationIsKept) {
  const ImageConfig config = import(oci_image({two_}, R"({"Env":["A=1","B=x=y","A=2","BARE"],
      "WorkingDir":"/app","User":"7:8","Entrypoint":["/init"],"Cmd":["a","b"],
      "Labels":{"k":"v"},"Volumes":{"/v":{}},"ExposedPorts":{"80/tcp":{},"53/udp":null},
      "Shell":["bash","-c"],"StopSignal":"SIGINT"})"))
                                 .config;
  EXPECT_THAT(config.env, ElementsAre(Pair("A", "2"), Pair("B", "x=y")));
  EXPECT_EQ(config.workdir, "/app");
  EXPECT_EQ(config.user, "7:8");
  EXPECT_THAT(config.volumes, ElementsAre("/v"));
  EXPECT_THAT(config.exposed_ports, ElementsAre("53/udp", "80/tcp"));
  EXPECT_THAT(config.shell, ElementsAre("bash", "-c"));
  EXPECT_EQ(config.stop_signal, "SIGINT");
  EXPECT_THAT(config.entrypoint, ElementsAre("/init"));
  EXPECT_THAT(config.cmd, ElementsAre("a", "b"));
  EXPECT_THAT(config.labels, ElementsAre(Pair("k", "v")));
  EXPECT_NE(import(oci_image({two_}, R"({"Env":null,"Cmd":null,"Labels":null})")).digest,
            import(oci_image({two_}, R"({"User":"7"})")).digest);
}

TEST_F(Sources, ATagPicksFromALayout) {
  layout_.write_index({tagged(layout_.add_image({one_}), "v1"),
                       tagged(layout_.add_image({two_}), "host:5000/repo:v2")});
  EXPECT_THAT(refusal("oci:" + layout_dir_), AllOf(HasSubstr("several images"), HasSubstr("'v1'")));
  EXPECT_THAT(refusal("oci:" + layout_dir_ + ":v3"), HasSubstr("'v3' does not name one image"));
  EXPECT_THAT(diff_ids(import("oci:" + layout_dir_ + ":v1")), ElementsAre(digest_of(one_)));
  for (const char* tag : {":v2", ":host:5000/repo:v2"}) {
    EXPECT_THAT(diff_ids(import("oci:" + layout_dir_ + tag)), ElementsAre(digest_of(two_)));
  }
}

TEST_F(Sources, NestedIndexesGiveThisPlatform) {
  const std::string ours = layout_.add_image({one_});
  const std::string other = layout_.add_image({two_});
  std::vector<std::string> builds = {for_platform(other, "unknown", "unknown"),
                                     for_platform(other, "windows", "amd64"),
                                     for_platform(other, "linux", "s390x")};
  layout_.write_index({layout_.add_blob(OciLayout::index_of(builds))});
  EXPECT_THAT(refusal("oci:" + layout_dir_), HasSubstr("'linux/s390x'"));
  builds.push_back(for_platform(ours, "linux", "amd64"));
  builds.push_back(for_platform(ours, "linux", "arm64"));
  const std::string inner = layout_.add_blob(OciLayout::index_of(builds));
  layout_.write_index({layout_.add_blob(OciLayout::index_of({inner}))});
  EXPECT_THAT(diff_ids(import("oci:" + layout_dir_)), ElementsAre(digest_of(one_)));
}

TEST_F(Sources, WhatIsNoImageInAnIndexIsPassedOver) {
  const std::vector<std::string> entries = {
      layout_.add_blob("<notes/>") + R"(,"mediaType":"application/xml")",
      layout_.add_blob("{}") + R"(,"artifactType":"application/spdx+json")",
      layout_.add_image({one_}) + R"(,"artifactType":"application/vnd.oci.image.config.v1+json")"};
  for (const auto& top : {entries, {layout_.add_blob(OciLayout::index_of(entries))}}) {
    layout_.write_index(top);
    EXPECT_THAT(diff_ids(import("oci:" + layout_dir_)), ElementsAre(digest_of(one_)));
  }
}

TEST_F(Sources, ALayoutOfALaterVersionIsRefused) {
  layout_.write_index({layout_.add_image({two_})});
  write("lay:out/oci-layout", R"({"imageLayoutVersion":"2.0.0"})");
  EXPECT_THAT(refusal("oci:" + layout_dir_), HasSubstr("version '2.0.0'"));
  write("lay:out/oci-layout", R"({"imageLayoutVersion":"1.1.0"})");
  EXPECT_TRUE(try_import("oci:" + layout_dir_));
}

TEST_F(Sources, ALayoutIsRecognisedWithoutItsPrefix) {
  layout_.write_index({layout_.add_image({one_, two_})});
  ASSERT_EQ(run_program({"tar", "-czf", dir_ + "/layout.tgz", "-C", layout_dir_, "."}), 0);
  for (const std::string& source : {layout_dir_, dir_ + "/layout.tgz"}) {
    EXPECT_THAT(diff_ids(import(source)), ElementsAre(digest_of(one_), digest_of(two_)));
  }
}

TEST_F(Sources, AnOldDockerArchiveWithOrWithoutItsPrefix) {
  const std::string plain = write("saved.tar", old_docker_archive());
  const std::string compressed = write("saved.tgz", gzip(old_docker_archive()));
  for (const std::string& source :
       {"docker-archive:" + compressed, "docker-archive:" + plain, plain, compressed}) {
    EXPECT_THAT(diff_ids(import(source)),
                ElementsAre(digest_of(one_), digest_of(two_), digest_of(one_)));
  }
}

TEST_F(Sources, ATagPicksFromANewDockerArchive) {
  std::vector<Member> members = {directory_at("blobs/")};
  auto add_blob = [&](const std::string& bytes) {
    members.push_back(file("blobs/sha256/" + hex_of(digest_of(bytes)), bytes));
    return members.back().path;
  };
  auto add_image = [&](std::string_view tag, const std::string& layer, const std::string& stored) {
    const std::string config = add_blob(config_for({layer}));
    return concat(R"({"Config":")", config, R"(","RepoTags":[")", tag, R"("],"Layers":[")",
                  add_blob(stored), "\"]}");
  };
  const std::string first = add_image("docker.io/library/one:latest", one_, one_);
  const std::string second = add_image("team/two:v2", two_, zstd(two_));
  members.push_back(file("manifest.json", concat("[", first, ",", second, "]")));
  const std::string source = "docker-archive:" + write("saved.tar", tar_of(members));
  EXPECT_THAT(refusal(source), AllOf(HasSubstr("several images"), HasSubstr("'team/two:v2'")));
  EXPECT_THAT(diff_ids(import(source + ":one")), ElementsAre(digest_of(one_)));
  EXPECT_THAT(diff_ids(import(source + ":team/two:v2")), ElementsAre(digest_of(two_)));
}

TEST_F(Sources, AWorkspaceMayHaveAManifestOfItsOwn) {
  const std::string tar = tar_of({file("manifest.json", R"({"name":"web app"})"), file("app.js")});
  EXPECT_THAT(diff_ids(import(write("w.tgz", gzip(tar)))), ElementsAre(digest_of(tar)));
}

TEST_F(Sources, ALayerWhoseDigestHoldsNeedsNoEndMarker) {
  const std::string unfinished = two_.substr(0, 513);
  EXPECT_THAT(refusal(oci_image({one_.substr(0, 300'000)})), HasSubstr("truncated"));
  EXPECT_EQ(import(oci_image({unfinished})).digest, import(oci_image({two_})).digest);
}

TEST_F(Sources, ManyLayers) {
  std::vector<std::string> layers;
  layers.reserve(130);
  for (int i = 0; i < 130; ++i) layers.push_back(tar_of({file("f", concat(i))}));
  const ImageInfo info = import(oci_image(layers));
  const auto pinned = pin().value();
  ASSERT_EQ(pinned->layers.size(), 130);
  EXPECT_EQ(pinned->layers.back()->digest, info.layers.back().digest);
  EXPECT_EQ(progress_.back().layer, 130);
  EXPECT_EQ(progress_.back().layer_count, 130);
  EXPECT_EQ(progress_.back().bytes_done, gzip(layers.back()).size());
  EXPECT_EQ(progress_.back().bytes_total, progress_.back().bytes_done);
}

}  // namespace
}  // namespace dsec::layers
