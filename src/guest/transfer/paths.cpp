#include "guest/transfer/paths.h"

#include <linux/openat2.h>

#include <array>
#include <climits>

#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::guest {
namespace {

constexpr int max_link_hops = 40;  // as in the kernel

std::string_view without_trailing_slashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

Result<Fd> open_path(int dir, const std::string& path, int flags, mode_t mode) {
  return open_resolved(dir, path, flags, RESOLVE_NO_MAGICLINKS, mode);
}

Result<Fd> enter_dir(int dir, const std::string& path) {
  return open_path(dir, path, O_PATH | O_DIRECTORY);
}

Result<struct stat> status_of(int fd) { return status_at(fd, ""); }

Result<struct stat> status_at(int dir, const std::string& name) {
  struct stat status = {};
  constexpr int flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
  DSEC_TRY(DSEC_SYS("stat", fstatat(dir, name.c_str(), &status, flags)));
  return status;
}

Result<std::string> link_target(int dir, const std::string& name) {
  std::array<char, PATH_MAX> text;
  DSEC_ASSIGN(const size_t size,
              DSEC_SYS("readlink", readlinkat(dir, name.c_str(), text.data(), text.size())));
  return std::string(text.data(), size);
}

std::string parent_of(std::string_view path) {
  path = without_trailing_slashes(path);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(without_trailing_slashes(path.substr(0, slash + 1)));
}

std::string last_name_of(std::string_view path) {
  path = without_trailing_slashes(path);
  return path == "/" ? "." : std::string(path.substr(path.rfind('/') + 1));
}

std::string child_of(std::string_view path, std::string_view name) {
  if (name.empty()) return std::string(path);
  return concat(path, path.empty() || path.ends_with('/') ? "" : "/", name);
}

Result<Place> locate(int dir, const std::string& path) {
  DSEC_ASSIGN(Fd parent, enter_dir(dir, parent_of(path)));
  return Place{std::move(parent), last_name_of(path)};
}

Result<Place> locate_through_links(const std::string& path) {
  // readlink would spell a magic link out, so the kernel is asked first.
  const auto opened = open_path(AT_FDCWD, path, O_PATH);
  if (!opened && !failed_with(opened, ENOENT)) return Failure(opened.error());
  DSEC_ASSIGN(Place place, locate(AT_FDCWD, path));
  for (int hops = 0; hops < max_link_hops; ++hops) {
    const auto target = link_target(place.dir.get(), place.name);
    if (failed_with(target, EINVAL) || failed_with(target, ENOENT)) return place;
    DSEC_TRY(target);
    DSEC_ASSIGN(place, locate(place.dir.get(), *target));
  }
  return system_failure("open", ELOOP);
}

std::string draft_name() { return ".dsec-" + random_hex(16); }

NewDirectories::~NewDirectories() {
  for (; !made_.empty(); made_.pop_back()) {
    const auto place = locate(AT_FDCWD, made_.back());
    if (place) unlinkat(place->dir.get(), place->name.c_str(), AT_REMOVEDIR);
  }
}

Result<Fd> NewDirectories::make(const std::string& path) {
  auto existing = enter_dir(AT_FDCWD, path);
  if (!failed_with(existing, ENOENT)) return existing;
  std::string walked = path.starts_with('/') ? "/" : ".";
  DSEC_ASSIGN(Fd dir, enter_dir(AT_FDCWD, walked));
  for (const std::string_view part : split(path, '/')) {
    if (part.empty()) continue;
    const std::string name(part);
    walked = child_of(walked, name);
    const auto made = DSEC_SYS("mkdir", mkdirat(dir.get(), name.c_str(), 0755));
    if (!failed_with(made, EEXIST)) {
      DSEC_TRY(made);
      made_.push_back(walked);
      DSEC_TRY(DSEC_SYS(
          "chown", fchownat(dir.get(), name.c_str(), owner_.uid, owner_.gid, AT_SYMLINK_NOFOLLOW)));
    }
    DSEC_ASSIGN(dir, enter_dir(dir.get(), name));
  }
  return dir;
}

}  // namespace dsec::guest
