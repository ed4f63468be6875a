#include "layers/mounted_fixture.h"

#include <linux/limits.h>
#include <linux/loop.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/xattr.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <system_error>

#include "base/file.h"
#include "base/text.h"

namespace dsec::layers {
namespace {

template <class Number>
Number must(Number returned, const std::string& what) {
  if (returned < 0) throw std::system_error(errno, std::generic_category(), what);
  return returned;
}

Fd loop_control() { return open_at(AT_FDCWD, "/dev/loop-control", O_RDWR).value(); }

}  // namespace

void MountedFixture::SetUp() {
  must(unshare(CLONE_NEWNS), "make a mount namespace");
  must(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the mounts private");
}

void MountedFixture::TearDown() {
  for (const std::string& path : std::views::reverse(mounts_)) EXPECT_EQ(umount(path.c_str()), 0);
  for (auto& [number, device] : loop_devices_) {
    device.reset();
    ioctl(loop_control().get(), LOOP_CTL_REMOVE, number);
  }
}

void MountedFixture::mount_image(const std::string& source) {
  import(source);
  const auto image = pin().value();
  // Overlayfs wants two layers when it has no upper one.
  std::string lower = dir_ + "/empty";
  std::filesystem::create_directory(lower);
  for (const LocalCopy& copy : image->layers) {
    const LocalLayer& layer = *copy;
    std::vector<std::string> fsck = {"fsck.erofs", "--extract", layer.metadata_path};
    std::string options;
    if (!layer.data_path.empty()) {
      fsck.insert(fsck.begin() + 1, "--device=" + layer.data_path);
      options = "device=" + device_for(layer.data_path);
    }
    EXPECT_EQ(run_program(fsck), 0);
    const std::string target = concat(dir_, "/", mounts_.size());
    mount_at(target, device_for(layer.metadata_path), "erofs", options);
    lower = concat(target, ":", lower);
  }
  mount_at(root_, "overlay", "overlay", "lowerdir=" + lower);
}

void MountedFixture::mount_tar(const std::vector<Member>& members) {
  mount_image(write("layer.tar", tar_of(members)));
}

struct stat MountedFixture::status(const std::string& path) const {
  struct stat found{};
  must(lstat((root_ + path).c_str(), &found), path);
  return found;
}

std::vector<std::string> MountedFixture::list(const std::string& path) const {
  std::vector<std::string> names = list_names(AT_FDCWD, root_ + path).value();
  std::ranges::sort(names);
  return names;
}

StringMap MountedFixture::xattrs(const std::string& path) const {
  const std::string full = root_ + path;
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(must(llistxattr(full.c_str(), names.data(), names.size()), path));
  StringMap found;
  for (const std::string_view name : split(names, '\0')) {
    if (name.empty()) continue;
    const std::string key(name);
    std::string value(XATTR_SIZE_MAX, '\0');
    value.resize(must(lgetxattr(full.c_str(), key.c_str(), value.data(), value.size()), key));
    found[key] = value;
  }
  return found;
}

void MountedFixture::mount_at(const std::string& target, const std::string& source,
                              const char* type, const std::string& options) {
  std::filesystem::create_directory(target);
  must(mount(source.c_str(), target.c_str(), type, MS_RDONLY | MS_NODEV | MS_NOSUID,
             options.c_str()),
       concat("mount ", type));
  mounts_.push_back(target);
}

std::string MountedFixture::device_for(const std::string& path) {
  const Fd backing = open_at(AT_FDCWD, path, O_RDONLY).value();
  const loop_config config = {.fd = static_cast<uint32_t>(backing.get()),
                              .info = {.lo_flags = LO_FLAGS_READ_ONLY | LO_FLAGS_AUTOCLEAR}};
  for (;;) {
    const int number = must(ioctl(loop_control().get(), LOOP_CTL_ADD, -1L), "add a loop device");
    std::string name = concat("/dev/loop", number);
    Fd device = open_at(AT_FDCWD, name, O_RDONLY).value();
    const int configured = ioctl(device.get(), LOOP_CONFIGURE, &config);
    if (configured < 0 && errno == EBUSY) continue;  // another process found it free
    loop_devices_.emplace_back(number, std::move(device));
    must(configured, "configure " + name);
    return name;
  }
}

}  // namespace dsec::layers
