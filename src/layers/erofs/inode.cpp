#include "layers/erofs/inode.h"

#include <climits>

#include "base/text.h"
#include "base/units.h"
#include "layers/erofs/xattrs.h"
#include "model/id_range.h"

namespace dsec::layers::erofs {
namespace {

constexpr int64_t highest_id = sandbox_id_count - 1;
constexpr uint32_t nobody = 65534;
constexpr uint64_t largest_file = 4096 * GiB;

Result<> check_type(const Attributes& attributes) {
  switch (attributes.mode & S_IFMT) {
    case S_IFDIR:
    case S_IFIFO:
      return {};
    case S_IFREG:
      if (attributes.size <= largest_file) return {};
      return invalid_request(concat("its size, ", attributes.size, " bytes, is over 4 TiB"));
    case S_IFLNK:
      if (!attributes.link_target.empty() && attributes.link_target.size() < PATH_MAX) return {};
      return invalid_request("a symbolic link's target must have 1 to 4095 bytes");
    case S_IFCHR:
    case S_IFBLK:
      if (attributes.device_major < (1 << 12) && attributes.device_minor < (1 << 20)) return {};
      return invalid_request("its device number is out of range");
    default:
      return invalid_request("its file type is unknown");
  }
}

}  // namespace

bool is_file_name(std::string_view name) {
  return !name.empty() && name.size() <= NAME_MAX && name != "." && name != ".." &&
         !name.contains('/') && !name.contains('\0');
}

Result<uint32_t> mappable_id(std::string_view kind, int64_t id) {
  // macOS and NFS write "nobody" as -2 or -1, signed or not.
  if (id == -2 || id == -1 || id == UINT32_MAX - 1 || id == UINT32_MAX) return nobody;
  if (id >= 0 && id <= highest_id) return static_cast<uint32_t>(id);
  return invalid_request(
      concat("its ", kind, " ", id, " is outside the range that sandboxes map, 0 to ", highest_id));
}

Result<Attributes> make_storable(Attributes attributes) {
  DSEC_TRY(check_type(attributes));
  attributes.mode &= S_IFMT | 07777;
  if (S_ISLNK(attributes.mode)) attributes.mode = S_IFLNK | 0777;
  if (!S_ISREG(attributes.mode)) attributes.size = 0;
  if (attributes.mtime_nanoseconds >= 1'000'000'000) attributes.mtime_nanoseconds = 0;
  DSEC_ASSIGN(attributes.uid, mappable_id("uid", attributes.uid));
  DSEC_ASSIGN(attributes.gid, mappable_id("gid", attributes.gid));
  DSEC_ASSIGN(attributes.xattrs, storable_xattrs(attributes.xattrs, attributes.mode));
  return attributes;
}

}  // namespace dsec::layers::erofs
