#include "backends/container/file_attributes.h"

#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/sysmacros.h>

#include <array>
#include <climits>
#include <cstring>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/ids.h"
#include "jail/xattrs.h"
#include "layers/erofs/xattrs.h"

namespace dsec::backends {
namespace {

namespace erofs = layers::erofs;

uint32_t inside_id(uint32_t host_id) {
  constexpr uint32_t nobody = 65534;
  const uint32_t id = host_id - jail::sandbox_root;
  return id < sandbox_id_count ? id : nobody;
}

void shift_acl(std::string& value) {
  erofs::AclEntry entry;
  for (size_t offset = sizeof(posix_acl_xattr_header); offset + sizeof entry <= value.size();
       offset += sizeof entry) {
    std::memcpy(&entry, &value[offset], sizeof entry);
    if (entry.tag == ACL_USER || entry.tag == ACL_GROUP) entry.id = inside_id(entry.id);
    std::memcpy(&value[offset], &entry, sizeof entry);
  }
}

// A layer's capabilities hold for any root, so those that held for another user must not enter one.
bool is_for_sandbox_root(const std::string& value) {
  vfs_ns_cap_data capabilities{};
  if (value.size() != sizeof capabilities) return true;
  std::memcpy(&capabilities, value.data(), sizeof capabilities);
  return capabilities.rootid == jail::sandbox_root;
}

}  // namespace

Result<erofs::Attributes> attributes_of(const Fd& dir, const std::string& name,
                                        const struct stat& status) {
  erofs::Attributes attributes = {
      .mode = status.st_mode,
      .uid = inside_id(status.st_uid),
      .gid = inside_id(status.st_gid),
      .mtime = status.st_mtim.tv_sec,
      .mtime_nanoseconds = static_cast<uint32_t>(status.st_mtim.tv_nsec),
      .size = S_ISREG(status.st_mode) ? static_cast<uint64_t>(status.st_size) : 0,
      .device_major = major(status.st_rdev),
      .device_minor = minor(status.st_rdev)};
  if (S_ISLNK(status.st_mode)) {
    std::array<char, PATH_MAX> target;
    DSEC_ASSIGN(const ssize_t size, DSEC_SYS("readlink", readlinkat(dir.get(), name.c_str(),
                                                                    target.data(), target.size())));
    attributes.link_target.assign(target.data(), size);
  }
  DSEC_ASSIGN(attributes.xattrs, jail::read_xattrs(concat(path_of(dir.get()), "/", name)));
  for (auto& [key, value] : attributes.xattrs) {
    if (key == erofs::access_acl_name || key == erofs::default_acl_name) shift_acl(value);
  }
  std::erase_if(attributes.xattrs, [](const auto& xattr) {
    return xattr.first == "security.capability" && !is_for_sandbox_root(xattr.second);
  });
  return attributes;
}

}  // namespace dsec::backends
