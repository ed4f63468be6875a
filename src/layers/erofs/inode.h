#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/fields.h"

namespace dsec::layers::erofs {

// What an archive or a directory says about one file.
struct Attributes {
  uint32_t mode = S_IFDIR | 0755;
  int64_t uid = 0;
  int64_t gid = 0;
  int64_t mtime = 0;
  uint32_t mtime_nanoseconds = 0;
  uint64_t size = 0;    // of a regular file
  bool sparse = false;  // its contents will come with gaps
  uint64_t device_major = 0;
  uint64_t device_minor = 0;
  std::string link_target;
  StringMap xattrs;
};

// How overlayfs marks a name as deleted, and a directory as hiding those of lower layers.
inline bool is_whiteout(const Attributes& attributes) {
  return S_ISCHR(attributes.mode) && attributes.device_major == 0 && attributes.device_minor == 0;
}
inline constexpr std::string_view opaque_xattr = "trusted.overlay.opaque";

// Whether a directory can have an entry of this name, other than its own two.
bool is_file_name(std::string_view name);

// The attributes as a layer keeps them. Refuses what EROFS cannot hold or a sandbox cannot map.
Result<Attributes> make_storable(Attributes attributes);

// A user or group id as a sandbox can map it. `kind` names it in the error.
Result<uint32_t> mappable_id(std::string_view kind, int64_t id);

struct Inode {
  Attributes attributes;

  // A regular file is cut in chunks of 2^chunk_bits bytes. Each has a block of the layer's data.
  unsigned chunk_bits = 0;
  std::vector<uint32_t> chunk_blocks;

  // Of a directory.
  Inode* parent = nullptr;
  std::map<std::string, Inode*, std::less<>> children;
  std::set<std::string> whiteouts;
  bool opaque = false;

  bool is_directory() const { return S_ISDIR(attributes.mode); }
  Inode* child(std::string_view name) const {
    const auto found = children.find(name);
    return found == children.end() ? nullptr : found->second;
  }
};

}  // namespace dsec::layers::erofs
