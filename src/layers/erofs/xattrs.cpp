#include "layers/erofs/xattrs.h"

#include <linux/capability.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "base/units.h"
#include "layers/erofs/format.h"
#include "layers/erofs/inode.h"

namespace dsec::layers::erofs {
namespace {

// An inode counts its xattrs in 16 bits of 4-byte words. Some room is left for overlayfs's own.
constexpr size_t most_bytes_per_inode = 255 * KiB;

struct Prefix {
  uint8_t index;
  std::string_view text;
};

constexpr auto prefixes = std::to_array<Prefix>({{.index = 1, .text = "user."},
                                                 {.index = 2, .text = access_acl_name},
                                                 {.index = 3, .text = default_acl_name},
                                                 {.index = 4, .text = "trusted."},
                                                 {.index = 6, .text = "security."}});

std::optional<Prefix> prefix_of(std::string_view name) {
  for (const Prefix prefix : prefixes) {
    const bool is_whole_name = !prefix.text.ends_with('.');
    if (name.starts_with(prefix.text) && (name == prefix.text) == is_whole_name) return prefix;
  }
  return std::nullopt;
}

bool is_kept(std::string_view name, uint32_t mode) {
  if (name.starts_with("trusted.overlay.") || name == "security.selinux") return false;
  if (name.starts_with("user.") && !S_ISREG(mode) && !S_ISDIR(mode)) return false;
  if (name == access_acl_name) return !S_ISLNK(mode);
  if (name == default_acl_name) return S_ISDIR(mode);
  return prefix_of(name).has_value();
}

// Revision 3 ties capabilities to the user namespace of a rootless build. Revision 2 is portable.
std::string portable_capabilities(std::string value) {
  constexpr size_t revision_byte = 3;
  if (value.size() == XATTR_CAPS_SZ_3 && value[revision_byte] == 3) {
    value[revision_byte] = 2;
    value.resize(XATTR_CAPS_SZ_2);
  }
  return value;
}

// The kernel would fail every permission check on a file whose ACL it cannot read.
Result<std::string> checked_acl(std::string_view value) {
  const std::string header = encode_acl({});
  if (!value.starts_with(header) || (value.size() - header.size()) % sizeof(AclEntry) != 0) {
    return invalid_request("its ACL is malformed");
  }
  std::vector<AclEntry> entries;
  unsigned tags = 0;
  for (size_t offset = header.size(); offset < value.size(); offset += sizeof(AclEntry)) {
    AclEntry& entry = entries.emplace_back();
    std::memcpy(&entry, &value[offset], sizeof entry);
    if (!std::has_single_bit(entry.tag) || entry.tag > ACL_OTHER) {
      return invalid_request("its ACL is malformed");
    }
    tags |= entry.tag;
    if (entry.tag == ACL_USER || entry.tag == ACL_GROUP) {
      DSEC_ASSIGN(entry.id, mappable_id("ACL's id", entry.id));
    }
  }
  constexpr unsigned required = ACL_USER_OBJ | ACL_GROUP_OBJ | ACL_OTHER;
  if (tags != 0 && (tags & required) != required) return invalid_request("its ACL is incomplete");
  return encode_acl(std::move(entries));
}

}  // namespace

std::string encode_acl(std::vector<AclEntry> entries) {
  std::ranges::sort(entries, {},
                    [](const AclEntry& entry) { return std::pair(entry.tag, entry.id); });
  const uint32_t version = POSIX_ACL_XATTR_VERSION;
  std::string value(bytes_of(version));
  for (const AclEntry& entry : entries) value += bytes_of(entry);
  return value;
}

Result<StringMap> storable_xattrs(const StringMap& xattrs, uint32_t mode) {
  StringMap kept;
  for (const auto& [name, value] : xattrs) {
    if (!is_kept(name, mode)) continue;
    if (name.size() > XATTR_NAME_MAX || value.size() > UINT16_MAX) {
      return invalid_request(concat("its xattr ", quote(name), " is too large"));
    }
    if (name == access_acl_name || name == default_acl_name) {
      DSEC_ASSIGN(kept[name], checked_acl(value));
    } else {
      kept[name] = name == "security.capability" ? portable_capabilities(value) : value;
    }
  }
  if (encode_xattrs(kept).size() > most_bytes_per_inode) {
    return invalid_request("its xattrs take over 255 KiB");
  }
  return kept;
}

std::string encode_xattrs(const StringMap& xattrs) {
  std::string out;
  for (const auto& [name, value] : xattrs) {
    const std::optional<Prefix> prefix = prefix_of(name);
    if (!prefix) continue;
    if (out.empty()) out.resize(xattr_header_size);
    const std::string_view suffix = std::string_view(name).substr(prefix->text.size());
    const XattrEntry entry = {.name_size = static_cast<uint8_t>(suffix.size()),
                              .prefix_index = prefix->index,
                              .value_size = static_cast<uint16_t>(value.size())};
    out.append(bytes_of(entry)).append(suffix).append(value);
    out.resize(round_up(out.size(), sizeof entry));
  }
  return out;
}

Result<StringMap> decode_xattrs(std::string_view bytes) {
  StringMap xattrs;
  for (size_t offset = xattr_header_size; offset < bytes.size();) {
    const auto entry = structure_in<XattrEntry>(bytes.substr(offset));
    const auto* const prefix = std::ranges::find(prefixes, entry.prefix_index, &Prefix::index);
    const size_t name_offset = offset + sizeof entry;
    const size_t value_offset = name_offset + entry.name_size;
    if (prefix == prefixes.end() || value_offset + entry.value_size > bytes.size()) {
      return platform_fault("an xattr is malformed");
    }
    xattrs.emplace(concat(prefix->text, bytes.substr(name_offset, entry.name_size)),
                   bytes.substr(value_offset, entry.value_size));
    offset = round_up(value_offset + entry.value_size, sizeof entry);
  }
  return xattrs;
}

}  // namespace dsec::layers::erofs
