#include <linux/posix_acl.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/erofs/xattrs.h"
#include "layers/mounted_fixture.h"
#include "layers/positioned_io.h"

// What one layer holds, as the kernel reads it.
namespace dsec::layers {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class LayerFiles : public MountedFixture {
 protected:
  std::string target_of(const std::string& path) {
    return std::filesystem::read_symlink(root_ + path);
  }

  // A tree with a file of 3 GiB that has two small pieces of data.
  std::string make_sparse_tree() {
    std::filesystem::create_directory(dir_ + "/tree");
    const Fd sparse = open_at(AT_FDCWD, dir_ + "/tree/sparse", O_WRONLY | O_CREAT, 0644).value();
    EXPECT_TRUE(write_sparsely_at(sparse.get(), 5000, "early"));
    EXPECT_TRUE(write_sparsely_at(sparse.get(), 2 * GiB + 65534, "later"));
    EXPECT_EQ(ftruncate(sparse.get(), 3 * GiB), 0);
    std::filesystem::resize_file(write("tree/hole", ""), 100'000);
    return dir_ + "/tree";
  }

  void expect_sparse_tree() {
    EXPECT_EQ(status("sparse").st_size, 3 * GiB);
    const Fd sparse = open_at(AT_FDCWD, root_ + "sparse", O_RDONLY).value();
    auto at = [&](uint64_t offset) {
      std::string bytes(7, '?');
      EXPECT_EQ(read_at(sparse.get(), offset, bytes).value(), bytes.size());
      return bytes;
    };
    EXPECT_EQ(at(4999), "\0early\0"s);
    EXPECT_EQ(at(2 * GiB + 65533), "\0later\0"s);
    EXPECT_EQ(at(GiB), std::string(7, '\0'));
    EXPECT_EQ(at(3 * GiB - 7), std::string(7, '\0'));
    EXPECT_EQ(read("hole"), std::string(100'000, '\0'));
    EXPECT_LT(pin().value()->info.size, MiB);
  }
};

TEST_F(LayerFiles, ContentsOfEverySize) {
  const std::vector<size_t> sizes = {0, 1, 4095, 4096, 4097, 256 * KiB, 256 * KiB + 1, 7 * MiB + 3};
  std::vector<Member> members = {file("zeros", std::string(MiB, '\0'))};
  for (const size_t size : sizes) members.push_back(file(concat(size), noise(size, size + 1)));
  mount_tar(members);
  for (const Member& member : members) EXPECT_TRUE(read(member.path) == member.contents);
}

TEST_F(LayerFiles, AFileOfSeveralChunks) {
  std::string contents(64 * MiB - 100, 'a');
  contents += noise(5000);
  mount_tar({file("first", "1"), file("large", contents), file("last", "2")});
  EXPECT_TRUE(read("large") == contents);
  EXPECT_EQ(read("last"), "2");
}

TEST_F(LayerFiles, ALayerWithNoContentsHasNoData) {
  mount_tar({directory_at("d"), file("d/empty")});
  EXPECT_EQ(pin().value()->layers.at(0)->data_path, "");
  EXPECT_EQ(read("d/empty"), "");
}

TEST_F(LayerFiles, OwnersModesAndTimes) {
  Member program =
      file("su", "x", {{"uid", "197609"}, {"gid", "2130706431"}, {"mtime", "5000000000.25"}});
  program.mode = 06755;
  mount_tar({program, file("nobody", "", {{"uid", "4294967294"}, {"gid", "4294967295"}}),
             directory_at("a/b"), directory_at("a/c")});
  EXPECT_EQ(status("su").st_mode, S_IFREG | 06755);
  EXPECT_EQ(status("su").st_uid, 197609);
  EXPECT_EQ(status("su").st_gid, 2130706431);
  EXPECT_EQ(status("su").st_mtim.tv_sec, 5'000'000'000);
  EXPECT_EQ(status("su").st_mtim.tv_nsec, 250'000'000);
  EXPECT_EQ(status("nobody").st_uid, 65534);
  EXPECT_EQ(status("nobody").st_gid, 65534);
  EXPECT_EQ(status("a").st_mode, S_IFDIR | 0755);
  EXPECT_EQ(status("a").st_nlink, 4);
}

TEST_F(LayerFiles, DirectoriesOfEverySize) {
  std::vector<Member> members;
  // Around the sizes at which a directory fills its inode's block, and a block of its own.
  for (size_t extra = 1; extra <= 255; ++extra) {
    for (int i = 10; i < 25; ++i)
      members.push_back(file(concat(extra, "/", i, std::string(246, 'n'))));
    members.push_back(file(concat(extra, "/", std::string(extra, 'z'))));
  }
  for (int i = 0; i < 5000; ++i) members.push_back(file(concat("big/", i % 2 == 0 ? "+" : "", i)));
  mount_tar(members);
  for (const Member& member : members) ASSERT_TRUE(S_ISREG(status(member.path).st_mode));
  for (size_t extra = 1; extra <= 255; ++extra) ASSERT_EQ(list(concat(extra)).size(), 16);
  EXPECT_EQ(list("big").size(), 5000);
}

TEST_F(LayerFiles, SymbolicLinksOfEverySize) {
  std::vector<Member> members;
  for (const size_t size : {1, 100, 101, 2000, 4031, 4032, 4033, 4095}) {
    members.push_back(symbolic_link(concat(size), std::string(size, 't')));
  }
  mount_tar(members);
  for (const Member& member : members) EXPECT_EQ(target_of(member.path), member.target);
}

TEST_F(LayerFiles, NamesAreKeptByteForByte) {
  const std::string latin1 = "caf\xE9";
  const std::string decomposed = "cafe\xCC\x81";
  const std::string composed = "caf\xC3\xA9";
  mount_tar({file(latin1, "1"), file("x", "2", {{"path", decomposed}}),
             file("x", "3", {{"path", composed}, {"uname", composed}}),
             file("x", "4", {{"path", "pax\xFF"}}), file("new\nline\\", "5"),
             Member{.path = "link", .type = '2', .target = "x", .pax = {{"linkpath", decomposed}}},
             Member{.path = "same", .type = '1', .target = "x", .pax = {{"linkpath", composed}}}});
  EXPECT_THAT(list(""),
              ElementsAre(decomposed, composed, latin1, "link", "new\nline\\", "pax\xFF", "same"));
  EXPECT_EQ(read(latin1) + read("link") + read("same") + read("pax\xFF"), "1234");
}

TEST_F(LayerFiles, HardLinksShareAnInodeAndOutliveTheirTarget) {
  mount_tar({file("a", "old"), hard_link("b", "./a"), hard_link("d/c", "/b"), hard_link("b", "b"),
             file("a", "new")});
  EXPECT_EQ(read("a") + read("b") + read("d/c"), "newoldold");
  EXPECT_EQ(status("b").st_ino, status("d/c").st_ino);
  EXPECT_EQ(status("b").st_nlink, 2);
  EXPECT_EQ(status("a").st_nlink, 1);
}

TEST_F(LayerFiles, LaterEntriesReplaceEarlierOnes) {
  Member again = directory_at("kept");
  again.mode = 01777;
  mount_tar({file("kept/f"), again, file("was-dir/f"), file("was-dir", "file"), file("was-file"),
             directory_at("was-file"), symbolic_link("was-link", "kept"),
             file("was-link", "file")});
  EXPECT_EQ(status("kept").st_mode, S_IFDIR | 01777);
  EXPECT_THAT(list("kept"), ElementsAre("f"));
  EXPECT_EQ(read("was-dir") + read("was-link"), "filefile");
  EXPECT_THAT(list("was-file"), IsEmpty());
}

TEST_F(LayerFiles, PathsAndLinkedParentsStayInsideTheRoot) {
  mount_tar({directory_at("usr/bin"), symbolic_link("bin", "usr/bin"), file("bin/relative"),
             symbolic_link("usr/abs", "/usr/bin"), file("usr/abs/absolute"),
             symbolic_link("up", "../../../usr"), file("up/bin/clamped"), file("/usr/bin/rooted"),
             file("x/../usr//./bin/dotted"), hard_link("bin/linked", "up/bin/rooted")});
  EXPECT_THAT(list("usr/bin"),
              ElementsAre("absolute", "clamped", "dotted", "linked", "relative", "rooted"));
  EXPECT_THAT(list(""), ElementsAre("bin", "up", "usr"));
  EXPECT_EQ(target_of("bin"), "usr/bin");
}

TEST_F(LayerFiles, FifosAndDevices) {
  mount_tar({{.path = "fifo", .type = '6'},
             {.path = "char", .type = '3', .device_major = 1, .device_minor = 3},
             {.path = "block", .type = '4', .device_major = 4000, .device_minor = 70000}});
  EXPECT_TRUE(S_ISFIFO(status("fifo").st_mode));
  EXPECT_TRUE(S_ISCHR(status("char").st_mode));
  EXPECT_EQ(status("char").st_rdev, makedev(1, 3));
  EXPECT_TRUE(S_ISBLK(status("block").st_mode));
  EXPECT_EQ(status("block").st_rdev, makedev(4000, 70000));
}

TEST_F(LayerFiles, Xattrs) {
  const std::string large = noise(20'001);
  mount_tar({file("f", "contents",
                  {{"SCHILY.xattr.user.large", large},
                   {"SCHILY.xattr.user.empty", ""},
                   {"SCHILY.xattr.trusted.t", "a\0b"s},
                   {"SCHILY.xattr.com.apple.quarantine", "dropped"},
                   {"SCHILY.xattr.security.selinux", "dropped"}}),
             directory_at("d", {{"SCHILY.xattr.user.large", large}}), file("d/inside", "x")});
  EXPECT_THAT(xattrs("f"), ElementsAre(Pair("trusted.t", "a\0b"s), Pair("user.empty", ""),
                                       Pair("user.large", large)));
  EXPECT_THAT(xattrs("d"), ElementsAre(Pair("user.large", large)));
  EXPECT_EQ(read("f") + read("d/inside"), "contentsx");
}

TEST_F(LayerFiles, CapabilitiesOfARootlessBuildBecomePortable) {
  const std::string net_raw = "\0\x20\0\0"s + std::string(12, '\0');
  const std::string portable = "\1\0\0\2"s + net_raw;
  const std::string rootless = "\1\0\0\3"s + net_raw + "\xA0\x86\1\0"s;
  mount_tar({file("a", "x", {{"SCHILY.xattr.security.capability", portable}}),
             file("b", "x", {{"SCHILY.xattr.security.capability", rootless}})});
  EXPECT_THAT(xattrs("a"), ElementsAre(Pair("security.capability", portable)));
  EXPECT_EQ(xattrs("b"), xattrs("a"));
}

TEST_F(LayerFiles, AclsAsTextOrAsXattrs) {
  const std::string acl = erofs::encode_acl({{.tag = ACL_USER_OBJ, .permissions = 6},
                                             {.tag = ACL_USER, .permissions = 6, .id = 1234},
                                             {.tag = ACL_GROUP_OBJ, .permissions = 4},
                                             {.tag = ACL_MASK, .permissions = 6},
                                             {.tag = ACL_OTHER, .permissions = 0}});
  const std::string text = "user::rw-,user:1234:rw-,user:noid:r--,group::r--,mask::rw-,other::---";
  mount_tar({file("raw", "", {{"SCHILY.xattr.system.posix_acl_access", acl}}),
             file("text", "", {{"SCHILY.acl.access", text}}),
             directory_at("d", {{"SCHILY.acl.default", text}})});
  EXPECT_THAT(xattrs("raw"), ElementsAre(Pair("system.posix_acl_access", acl)));
  EXPECT_EQ(xattrs("text"), xattrs("raw"));
  EXPECT_EQ(status("text").st_mode, S_IFREG | 0660);
  EXPECT_THAT(xattrs("d"), ElementsAre(Pair("system.posix_acl_default", acl)));
}

TEST_F(LayerFiles, SparseEntriesOfGnuFormat) {
  const std::string tar = dir_ + "/sparse.tar";
  ASSERT_EQ(run_program({"tar", "-cSf", tar, "--format=gnu", "-C", make_sparse_tree(), "."}), 0);
  mount_image(tar);
  expect_sparse_tree();
}

TEST_F(LayerFiles, SparseEntriesOfPaxFormat) {
  const std::string tar = dir_ + "/sparse.tar";
  ASSERT_EQ(run_program({"tar", "-cSf", tar, "--format=pax", "-C", make_sparse_tree(), "."}), 0);
  mount_image(tar);
  expect_sparse_tree();
}

TEST_F(LayerFiles, SparseFilesOfADirectory) {
  mount_image(make_sparse_tree());
  expect_sparse_tree();
}

TEST_F(LayerFiles, ADirectoryIsCopiedWithoutFollowingItsLinks) {
  const std::string tree = dir_ + "/tree";
  std::filesystem::create_directories(tree + "/sub");
  const std::string path = write("tree/sub/file", noise(300'000));
  std::filesystem::create_hard_link(path, tree + "/same");
  std::filesystem::create_symlink(dir_, tree + "/out");
  ASSERT_EQ(chown(path.c_str(), 197609, 197121), 0);
  ASSERT_EQ(setxattr(path.c_str(), "user.note", "kept", 4, 0), 0);
  ASSERT_EQ(mkfifo((tree + "/fifo").c_str(), 0600), 0);
  ASSERT_EQ(mknod((tree + "/socket").c_str(), S_IFSOCK | 0600, 0), 0);
  mount_image(tree);
  EXPECT_THAT(list(""), ElementsAre("fifo", "out", "same", "sub"));
  EXPECT_TRUE(read("sub/file") == noise(300'000));
  EXPECT_EQ(status("same").st_ino, status("sub/file").st_ino);
  EXPECT_EQ(status("same").st_uid, 197609);
  EXPECT_THAT(xattrs("same"), ElementsAre(Pair("user.note", "kept")));
  EXPECT_EQ(target_of("out"), dir_);
}

}  // namespace
}  // namespace dsec::layers
