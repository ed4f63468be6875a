#include "backends/container/file_lookup.h"

#include <linux/openat2.h>

#include <algorithm>
#include <climits>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::backends {

Result<Fd> open_beneath(const Fd& root, const std::string& path) {
  if (path.size() >= PATH_MAX) return too_deep(path);
  return open_resolved(root.get(), path.empty() ? "." : path.substr(1), O_RDONLY | O_DIRECTORY,
                       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

Result<struct stat> status_of(const Fd& dir, const std::string& name) {
  struct stat status{};
  DSEC_TRY(DSEC_SYS("stat", fstatat(dir.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW)));
  return status;
}

Result<struct stat> status_if_any(const Fd& dir, const std::string& name) {
  constexpr struct stat none{};
  if (!dir.is_open()) return none;
  Result<struct stat> status = status_of(dir, name);
  if (failed_with(status, ENOENT)) return none;
  return status;
}

Result<std::vector<std::string>> sorted_names(const Fd& dir) {
  DSEC_ASSIGN(std::vector<std::string> names, list_names(dir.get(), "."));
  std::ranges::sort(names);
  return names;
}

bool is_whiteout(const struct stat& status) {
  return S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

std::string overlay_mark(const layers::erofs::Attributes& attributes, std::string_view name) {
  const auto found = attributes.xattrs.find(concat("trusted.overlay.", name));
  return found == attributes.xattrs.end() ? "" : found->second;
}

bool is_mount_point(std::string_view path) {
  return path == "/proc" || path == "/sys" || path == "/dev";
}

Failure too_deep(std::string_view path) {
  return invalid_request(
      concat("the tree is too deep: a path passes ", PATH_MAX - 1, " bytes, in ", quote(path)));
}

}  // namespace dsec::backends
