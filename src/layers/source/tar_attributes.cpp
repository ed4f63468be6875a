#include "layers/source/tar_attributes.h"

#include <archive.h>
#include <archive_entry.h>
#include <linux/posix_acl.h>

#include <algorithm>

#include "layers/erofs/xattrs.h"

namespace dsec::layers {
namespace {

uint16_t kernel_tag(int tag) {
  switch (tag) {
    case ARCHIVE_ENTRY_ACL_USER_OBJ:
      return ACL_USER_OBJ;
    case ARCHIVE_ENTRY_ACL_USER:
      return ACL_USER;
    case ARCHIVE_ENTRY_ACL_GROUP_OBJ:
      return ACL_GROUP_OBJ;
    case ARCHIVE_ENTRY_ACL_GROUP:
      return ACL_GROUP;
    case ARCHIVE_ENTRY_ACL_MASK:
      return ACL_MASK;
    default:
      return ACL_OTHER;
  }
}

std::vector<erofs::AclEntry> text_acl(archive_entry* entry, int wanted_type) {
  std::vector<erofs::AclEntry> acl;
  if (archive_entry_acl_reset(entry, wanted_type) == 0) return acl;
  int type = 0;
  int permissions = 0;
  int tag = 0;
  int id = 0;
  const char* name = nullptr;
  while (archive_entry_acl_next(entry, wanted_type, &type, &permissions, &tag, &id, &name) ==
         ARCHIVE_OK) {
    const bool names_someone = tag == ARCHIVE_ENTRY_ACL_USER || tag == ARCHIVE_ENTRY_ACL_GROUP;
    // A name with no id means something only on the host that made the archive.
    if (names_someone && id < 0) continue;
    acl.push_back({.tag = kernel_tag(tag),
                   .permissions = static_cast<uint16_t>(permissions & 07),
                   .id = names_someone ? static_cast<uint32_t>(id) : UINT32_MAX});
  }
  return acl;
}

void add_text_acls(archive_entry* entry, erofs::Attributes& attributes) {
  if (const auto acl = text_acl(entry, ARCHIVE_ENTRY_ACL_TYPE_ACCESS); !acl.empty()) {
    // Linux shows the mask in the mode's group bits. libarchive has put the group's own there.
    const auto mask = std::ranges::find(acl, ACL_MASK, &erofs::AclEntry::tag);
    if (mask != acl.end()) attributes.mode = (attributes.mode & ~S_IRWXG) | mask->permissions << 3;
    attributes.xattrs.emplace(erofs::access_acl_name, erofs::encode_acl(acl));
  }
  if (const auto acl = text_acl(entry, ARCHIVE_ENTRY_ACL_TYPE_DEFAULT); !acl.empty()) {
    attributes.xattrs.emplace(erofs::default_acl_name, erofs::encode_acl(acl));
  }
}

}  // namespace

erofs::Attributes attributes_of(archive_entry* entry) {
  const char* link_target = archive_entry_symlink(entry);
  erofs::Attributes attributes = {
      .mode = archive_entry_mode(entry),
      .uid = archive_entry_uid(entry),
      .gid = archive_entry_gid(entry),
      .mtime = archive_entry_mtime(entry),
      .mtime_nanoseconds = static_cast<uint32_t>(archive_entry_mtime_nsec(entry)),
      .size = static_cast<uint64_t>(archive_entry_size(entry)),
      .sparse = archive_entry_sparse_count(entry) > 0,
      .device_major = archive_entry_rdevmajor(entry),
      .device_minor = archive_entry_rdevminor(entry),
      .link_target = link_target == nullptr ? "" : link_target};

  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  archive_entry_xattr_reset(entry);
  while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
    attributes.xattrs.emplace(name, std::string_view(static_cast<const char*>(value), size));
  }
  add_text_acls(entry, attributes);
  return attributes;
}

}  // namespace dsec::layers
