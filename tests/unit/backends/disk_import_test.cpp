#include "backends/vm/micro/disk_import.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <filesystem>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/random.h"
#include "jail/ids.h"
#include "wire/blocking_link.h"

namespace dsec::backends {
namespace {

using wire::DiskEntry;

class DiskImportTest : public testing::Test {
 protected:
  DiskImportTest() {
    std::filesystem::create_directories(root);
    EXPECT_TRUE(write_file(AT_FDCWD, top + "/outside", "the host's", 0600));
  }

  void TearDown() override {
    std::error_code ignored;
    std::filesystem::remove_all(top, ignored);
  }

  // Each entry is followed by `data`, if there is any.
  Result<> import(const std::vector<DiskEntry>& entries, std::string_view data = {}) const {
    auto [ours, theirs] = make_socket_pair(SOCK_STREAM).value();
    wire::BlockingLink machine(std::move(theirs));
    for (const DiskEntry& entry : entries) {
      DSEC_TRY(machine.send(wire::FrameType::disk_entry, wire::encode(entry)));
      if (!data.empty()) DSEC_TRY(machine.send(wire::FrameType::data, data));
    }
    DSEC_TRY(machine.send(wire::FrameType::end));
    InitCall call(std::move(ours), [] { return Result<>(); });
    return import_disk(call, open_dir(AT_FDCWD, root).value());
  }

  static struct stat status_at(const std::string& path) {
    struct stat status{};
    EXPECT_EQ(lstat(path.c_str(), &status), 0) << path;
    return status;
  }

  std::string top = "/var/tmp/dsec-import-" + random_hex(8);
  std::string root = top + "/root";
};

TEST_F(DiskImportTest, NothingOutsideIsTouched) {
  constexpr int64_t file = S_IFREG | 0777;
  constexpr int64_t folder = S_IFDIR | 0777;
  ASSERT_TRUE(import({{.name = "up", .mode = S_IFLNK | 0777, .link_target = top},
                      {.name = "out", .mode = S_IFLNK | 0777, .link_target = top + "/outside"}}));
  const std::vector<DiskEntry> attempts = {
      {.name = "../new", .mode = file},
      {.directory = "/..", .name = "new", .mode = file},
      {.directory = "/" + top, .name = "new", .mode = file},
      {.directory = "/up", .name = "new", .mode = file},
      {.directory = "/up", .mode = folder},
      {.name = "..", .mode = folder},
      {.name = "out", .mode = file},
      {.name = "out", .mode = S_IFIFO | 0777},
      {.name = std::string("out\0x", 5), .mode = file},
      {.name = "twin", .mode = file, .same_as = "/up/outside"},
      {.name = "twin", .mode = file, .same_as = "/../outside"}};
  for (const DiskEntry& entry : attempts) {
    const Result<> imported = import({entry});
    ASSERT_FALSE(imported) << entry.directory << " " << entry.name;
    EXPECT_EQ(imported.error().cause, Cause::sandbox);
  }
  EXPECT_EQ(list_names(AT_FDCWD, top).value().size(), 2U);
  EXPECT_EQ(status_at(top).st_uid, 0U);
  const struct stat outside = status_at(top + "/outside");
  EXPECT_EQ(std::tuple(outside.st_mode, outside.st_nlink, outside.st_size),
            std::tuple(S_IFREG | 0600U, 1U, 10));
}

TEST_F(DiskImportTest, AFileGetsOnlyWhatAContainersCouldHave) {
  const DiskEntry entry = {.name = "a",
                           .mode = S_IFREG | 04755,
                           .uid = 0,
                           .gid = jail::sandbox_root + 5,
                           .size = 4,
                           .xattrs = {{"user.kept", "1"}, {"trusted.overlay.metacopy", "1"}}};
  ASSERT_TRUE(import({entry}, std::string("\1\0\0\0\0\0\0\0bcd", 11)));
  const std::string path = root + "/a";
  EXPECT_EQ(read_file(AT_FDCWD, path), std::string("\0bcd", 4));
  const struct stat status = status_at(path);
  EXPECT_EQ(std::tuple(status.st_mode, status.st_uid, status.st_gid),
            std::tuple(S_IFREG | 04755U, jail::sandbox_root + 65534, jail::sandbox_root + 5));
  EXPECT_EQ(getxattr(path.c_str(), "user.kept", nullptr, 0), 1);
  EXPECT_EQ(getxattr(path.c_str(), "trusted.overlay.metacopy", nullptr, 0), -1);
}

TEST_F(DiskImportTest, DataMustLieInItsFile) {
  const std::string data("\2\0\0\0\0\0\0\0bcd", 11);
  EXPECT_FALSE(import({{.name = "short", .mode = S_IFREG, .size = 4}}, data));
  EXPECT_FALSE(import({{.name = "folder", .mode = S_IFDIR, .size = 9}}, data));
}

}  // namespace
}  // namespace dsec::backends
