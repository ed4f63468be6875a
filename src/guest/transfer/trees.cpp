#include "guest/transfer/trees.h"

#include <array>
#include <cstdio>

#include "base/defer.h"
#include "guest/transfer/directory.h"
#include "guest/transfer/file_error.h"
#include "guest/transfer/paths.h"
#include "guest/transfer/regular_file.h"

namespace dsec::guest {
namespace {

// Empties a directory. What lies too deep is moved up to the top, for another pass.
class Removal {
 public:
  explicit Removal(int top) : top_(top) {}

  Result<> empty(Directory& directory, const std::string& shown, int depth) {
    return directory.for_each([&](const std::string& name) -> Result<> {
      auto removed = remove(directory.fd(), name, child_of(shown, name), depth + 1);
      return failed_with(removed, ENOENT) ? Result<>() : removed;
    });
  }

  bool needs_another_pass() const { return moved_up_; }

 private:
  Result<> remove(int dir, const std::string& name, const std::string& shown, int depth) {
    const auto unlinked = DSEC_FILE_SYS("remove", shown, unlinkat(dir, name.c_str(), 0));
    if (!failed_with(unlinked, EISDIR)) {
      DSEC_TRY(unlinked);
    } else if (depth == max_tree_depth) {
      const std::string draft = draft_name();
      DSEC_TRY(DSEC_FILE_SYS("remove", shown, renameat(dir, name.c_str(), top_, draft.c_str())));
      moved_up_ = true;
    } else {
      DSEC_ASSIGN(Directory directory, on_file("remove", shown, Directory::open(dir, name)));
      DSEC_TRY(empty(directory, shown, depth));
      DSEC_TRY(DSEC_FILE_SYS("remove", shown, unlinkat(dir, name.c_str(), AT_REMOVEDIR)));
    }
    return {};
  }

  int top_;
  bool moved_up_ = false;
};

// `copy` is the copy's descriptor, or is not open if the copy is a link or a FIFO.
Result<> copy_attributes(const struct stat& status, int dir, const std::string& name,
                         const Fd& copy) {
  const std::array times = {status.st_atim, status.st_mtim};
  // Only root can give a file away; for others it becomes theirs, as with mv.
  const bool same_owner =
      fchownat(dir, name.c_str(), status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) == 0;
  const mode_t mode = status.st_mode & (same_owner ? 07777 : 01777);
  if (copy.is_open()) DSEC_TRY(DSEC_SYS("chmod", fchmod(copy.get(), mode)));
  DSEC_TRY(DSEC_SYS("utimens", utimensat(dir, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW)));
  return {};
}

Result<> copy_tree(int from_dir, const std::string& from_name, int to_dir,
                   const std::string& to_name, const std::string& shown, int depth) {
  if (depth > max_tree_depth) return system_failure("copy", ENAMETOOLONG);
  DSEC_ASSIGN(const struct stat status, status_at(from_dir, from_name));
  Fd copy;
  if (S_ISREG(status.st_mode)) {
    DSEC_ASSIGN(RegularFile file, RegularFile::open(from_dir, from_name, O_NOFOLLOW, shown));
    DSEC_ASSIGN(copy, open_path(to_dir, to_name, O_WRONLY | O_CREAT | O_EXCL, 0600));
    DSEC_TRY(file.copy_to(copy.get()));
  } else if (S_ISDIR(status.st_mode)) {
    DSEC_ASSIGN(Directory directory, Directory::open(from_dir, from_name));
    DSEC_TRY(DSEC_SYS("mkdir", mkdirat(to_dir, to_name.c_str(), 0700)));
    DSEC_ASSIGN(copy, open_path(to_dir, to_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    DSEC_TRY(directory.for_each([&](const std::string& name) {
      return copy_tree(directory.fd(), name, copy.get(), name, child_of(shown, name), depth + 1);
    }));
  } else if (S_ISLNK(status.st_mode)) {
    DSEC_ASSIGN(const std::string target, link_target(from_dir, from_name));
    DSEC_TRY(DSEC_SYS("symlink", symlinkat(target.c_str(), to_dir, to_name.c_str())));
  } else {
    DSEC_TRY(DSEC_SYS("mknod", mknodat(to_dir, to_name.c_str(), status.st_mode, status.st_rdev)));
  }
  return copy_attributes(status, to_dir, to_name, copy);
}

Result<> move_by_copying(int from_dir, const std::string& from_name, int to_dir,
                         const std::string& to_name, const std::string& shown) {
  if (is_on_kernel_filesystem(from_dir)) return system_failure("move", EPERM);
  DSEC_TRY(DSEC_SYS("access", faccessat(from_dir, ".", W_OK, AT_EACCESS)));
  const std::string draft = draft_name();
  Defer discard([&] { best_effort(remove_tree(to_dir, draft, shown)); });
  DSEC_TRY(copy_tree(from_dir, from_name, to_dir, draft, shown, 0));
  DSEC_TRY(DSEC_SYS("rename", renameat(to_dir, draft.c_str(), to_dir, to_name.c_str())));
  discard.cancel();
  return remove_tree(from_dir, from_name, shown);
}

}  // namespace

Result<> remove_tree(int dir, const std::string& name, const std::string& shown) {
  const auto unlinked = DSEC_FILE_SYS("remove", shown, unlinkat(dir, name.c_str(), 0));
  if (!failed_with(unlinked, EISDIR)) {
    DSEC_TRY(unlinked);
    return {};
  }
  for (bool again = true; again;) {
    DSEC_ASSIGN(Directory top, on_file("remove", shown, Directory::open(dir, name)));
    Removal removal(top.fd());
    DSEC_TRY(removal.empty(top, shown, 0));
    again = removal.needs_another_pass();
  }
  DSEC_TRY(DSEC_FILE_SYS("remove", shown, unlinkat(dir, name.c_str(), AT_REMOVEDIR)));
  return {};
}

Result<> move_tree(int from_dir, const std::string& from_name, int to_dir,
                   const std::string& to_name, const std::string& shown) {
  const auto renamed =
      DSEC_FILE_SYS("move", shown, renameat(from_dir, from_name.c_str(), to_dir, to_name.c_str()));
  if (failed_with(renamed, EXDEV)) {
    return on_file("move", shown, move_by_copying(from_dir, from_name, to_dir, to_name, shown));
  }
  DSEC_TRY(renamed);
  return {};
}

}  // namespace dsec::guest
