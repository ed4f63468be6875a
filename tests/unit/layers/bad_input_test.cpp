#include <sys/stat.h>

#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "layers/catalog_fixture.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class BadInput : public CatalogFixture {
 protected:
  std::string refusal_of_bytes(std::string_view bytes) { return refusal(write("bad", bytes)); }
  std::string refusal_of(const std::vector<Member>& members) {
    return refusal_of_bytes(tar_of(members));
  }

  const std::string tar_ = tar_of({file("first", noise(600'000)), file("second", "2")});
};

TEST_F(BadInput, SourcesThatAreNoArchive) {
  EXPECT_THAT(refusal_of_bytes(""), HasSubstr("it is empty"));
  EXPECT_THAT(refusal_of_bytes(gzip("")), HasSubstr("it is empty"));
  EXPECT_THAT(refusal_of_bytes("<html>404</html>"), HasSubstr("not a tar archive"));
  EXPECT_THAT(refusal_of_bytes(gzip(noise(9000))), HasSubstr("not a tar archive"));
  ASSERT_EQ(mkfifo((dir_ + "/fifo").c_str(), 0600), 0);
  EXPECT_THAT(refusal(dir_ + "/fifo"), HasSubstr("is a FIFO"));
  EXPECT_THAT(refusal(dir_ + "/missing"), HasSubstr("/missing' does not exist"));
  EXPECT_THAT(refusal("relative.tar"), HasSubstr("absolute path"));
  EXPECT_THAT(refusal(""), HasSubstr("absolute path"));
  EXPECT_THAT(refusal("docker://localhost/UPPER"), HasSubstr("is not valid"));
  EXPECT_THAT(refusal("oci:" + dir_), HasSubstr("no index.json"));
  EXPECT_THAT(refusal("docker-archive:" + write("t", tar_)), HasSubstr("no manifest.json"));
}

TEST_F(BadInput, ATarCutAnywhere) {
  const std::string tar = tar_of({file("a", noise(700)), file(std::string(200, 'b'), "x"),
                                  directory_at("c"), file("d", std::string(1024, '\0'))});
  for (size_t size = 128; size < tar.size() - end_marker_size + 512; size += 128) {
    EXPECT_THAT(refusal_of_bytes(tar.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST_F(BadInput, ACompressedStreamCutAnywhere) {
  for (const std::string& whole : {gzip(tar_), zstd(tar_)}) {
    for (const size_t size : {size_t{12}, whole.size() / 2, whole.size() - 8, whole.size() - 1}) {
      EXPECT_THAT(refusal_of_bytes(whole.substr(0, size)), HasSubstr("truncated")) << size;
    }
  }
}

TEST_F(BadInput, AWrongGzipChecksum) {
  std::string bytes = gzip(tar_);
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_THAT(refusal_of_bytes(bytes), HasSubstr("gzip stream is corrupt: incorrect data check"));
}

TEST_F(BadInput, ADamagedHeader) {
  const size_t second = tar_.find("second");
  EXPECT_THAT(refusal_of_bytes(std::string(tar_).replace(second, 1, "S")), HasSubstr("corrupt"));
  EXPECT_THAT(refusal_of_bytes(std::string(tar_).replace(second, 512, 512, '\0')),
              HasSubstr("more data follows"));
}

TEST_F(BadInput, EntriesThatClimbOut) {
  for (const char* path : {"../x", "a/../../x", "/../x", ".."}) {
    EXPECT_THAT(refusal_of({file("good", "x"), file(path)}),
                AllOf(HasSubstr(quote(path)), HasSubstr("climbs out")));
  }
  EXPECT_THAT(refusal_of({hard_link("l", "../meta.db")}), HasSubstr("climbs out"));
}

TEST_F(BadInput, EntriesThatNoFileSystemCouldHold) {
  EXPECT_THAT(refusal_of({hard_link("l", "absent")}), HasSubstr("'absent', which is not earlier"));
  EXPECT_THAT(refusal_of({directory_at("d"), hard_link("l", "d")}), HasSubstr("is a directory"));
  EXPECT_THAT(refusal_of({file("f"), file("f/g")}), HasSubstr("not a directory"));
  EXPECT_THAT(refusal_of({symbolic_link("l", "l"), file("l/f")}), HasSubstr("loop"));
  EXPECT_THAT(refusal_of({file(std::string(256, 'n'))}), HasSubstr("over 255 bytes"));
  EXPECT_THAT(refusal_of({symbolic_link("l", std::string(4096, 't'))}), HasSubstr("4095 bytes"));
  EXPECT_THAT(refusal_of({symbolic_link(".", "x")}), HasSubstr("root must be a directory"));
  EXPECT_THAT(refusal_of({file("d/.wh...")}), HasSubstr("names no file"));
  EXPECT_THAT(refusal_of({file("f", "", {{"size", "99999999999999"}})}), HasSubstr("over 4 TiB"));
  EXPECT_THAT(refusal_of({file("f", "", {{"SCHILY.xattr.user.a", std::string(65536, 'v')}})}),
              HasSubstr("'user.a' is too large"));
  EXPECT_THAT(refusal_of({file("f", "", {{"SCHILY.xattr.system.posix_acl_access", "junk"}})}),
              HasSubstr("ACL is malformed"));
}

TEST_F(BadInput, IdsThatASandboxCannotMap) {
  EXPECT_THAT(refusal_of({file("f", "", {{"uid", "2130706432"}})}),
              AllOf(HasSubstr("entry 'f'"), HasSubstr("uid 2130706432")));
  EXPECT_THAT(refusal_of({file("f", "", {{"gid", "4294967296"}})}), HasSubstr("gid 4294967296"));
}

TEST_F(BadInput, BlobsThatDoNotMatchTheirDigests) {
  const OciLayout layout(dir_ + "/oci");
  auto refusal_with = [&](const std::string& blob, const std::string& replacement) {
    layout.write_index({layout.add_image({tar_})});
    EXPECT_TRUE(write_file(AT_FDCWD, layout.path_of_blob(blob), replacement));
    return refusal("oci:" + dir_ + "/oci");
  };
  const std::string layer = gzip(tar_);
  const size_t gzip_timestamp = 4;
  EXPECT_THAT(refusal_with(layer, std::string(layer).replace(gzip_timestamp, 1, "x")),
              AllOf(HasSubstr("layer 1"), HasSubstr(digest_of(layer))));
  EXPECT_THAT(refusal_with(layer, layer.substr(0, 1000)), HasSubstr("it has 1000 bytes"));
  EXPECT_THAT(refusal_with(config_for({tar_}), config_for({tar_}, "{}")), HasSubstr("is corrupt"));
  layout.write_index({layout.add_image({tar_})});
  std::filesystem::remove(layout.path_of_blob(layer));
  EXPECT_THAT(refusal("oci:" + dir_ + "/oci"), HasSubstr(hex_of(digest_of(layer))));
  layout.write_index({R"("digest":"sha256:../../meta.db")"});
  EXPECT_THAT(refusal("oci:" + dir_ + "/oci"), HasSubstr("not a SHA-256 digest"));
}

TEST_F(BadInput, AFalseDiffIdNeverReachesTheIndex) {
  const std::string claimed = tar_of({file("honest", "x")});
  const std::string archive =
      tar_of({file("c.json", config_for({claimed})), file("l.tar", tar_),
              file("manifest.json", R"([{"Config":"c.json","Layers":["l.tar"]}])")});
  EXPECT_THAT(refusal("docker-archive:" + write("saved", archive)), HasSubstr(digest_of(claimed)));
  import(oci_image({claimed}));
  EXPECT_FALSE(progress_.back().shared);
}

TEST_F(BadInput, ABadUpperLayerLeavesNoNameDraftOrLocalCopy) {
  const auto info = try_import(oci_image({tar_, tar_of({file("../x")})}));
  ASSERT_FALSE(info);
  EXPECT_THAT(info.error().message, HasSubstr("layer 2: entry '../x'"));
  EXPECT_FALSE(pin());
  EXPECT_THAT(paths_under("cache"), testing::IsEmpty());
  EXPECT_TRUE(eventually([&] { return paths_under("store/tmp").empty(); }));
}

TEST_F(BadInput, Names) {
  const std::string source = write("t", tar_);
  for (const std::string& name : std::vector<std::string>{
           "", "a b", "../x", "/a", "a/", "a:", ":t", "a:b:c", "-a", "h:p/a", "a\n", "caf\xC3\xA9",
           "a@sha256:1f", digest_of(""), std::string(385, 'a')}) {
    const auto info = try_import(source, name);
    ASSERT_FALSE(info) << name;
    EXPECT_EQ(info.error().code, ErrorCode::invalid_request);
    EXPECT_THAT(info.error().message, AllOf(HasSubstr("image name"), Not(HasSubstr("\n"))));
  }
}

}  // namespace
}  // namespace dsec::layers
