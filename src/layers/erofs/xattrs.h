#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/fields.h"

namespace dsec::layers::erofs {

inline constexpr std::string_view access_acl_name = "system.posix_acl_access";
inline constexpr std::string_view default_acl_name = "system.posix_acl_default";

// One entry of a POSIX ACL, as in the xattr's value. Tags are the ACL_* of <linux/posix_acl.h>.
struct AclEntry {
  uint16_t tag = 0;
  uint16_t permissions = 0;
  uint32_t id = UINT32_MAX;
};
std::string encode_acl(std::vector<AclEntry> entries);

// Leaves out those that would steer overlayfs, that belong to the host that made the archive, or
// that Linux does not have on a file of this `mode`.
Result<StringMap> storable_xattrs(const StringMap& xattrs, uint32_t mode);

// The bytes that follow an inode. Empty when there are no xattrs.
std::string encode_xattrs(const StringMap& xattrs);
Result<StringMap> decode_xattrs(std::string_view bytes);

}  // namespace dsec::layers::erofs
