#include "guest/transfer/upload.h"

#include <array>
#include <ranges>

#include "base/defer.h"
#include "guest/transfer/directory.h"
#include "guest/transfer/file_error.h"
#include "guest/transfer/paths.h"
#include "guest/transfer/trees.h"
#include "guest/transfer/unpack.h"

namespace dsec::guest {
namespace {

enum class Pass : uint8_t { check, move };

// Moves a staged tree into a directory, by renaming all that the directory does not have yet.
class Merge {
 public:
  Merge(Pass pass, bool is_exact, const std::string& root, PendingDirectories& new_directories)
      : pass_(pass), is_exact_(is_exact), root_(root), new_directories_(new_directories) {}

  Result<> merge(int from_dir, const std::string& from_name, int to, const std::string& path,
                 int depth) {
    const std::string shown = child_of(root_, path);
    // The archive is no deeper, but root inside can add to the stage.
    if (depth > max_tree_depth) return file_failure("write", shown, ENAMETOOLONG);
    DSEC_ASSIGN(Directory staged, on_file("write", shown, Directory::open(from_dir, from_name)));
    return staged.for_each([&](const std::string& name) {
      return merge_entry(staged.fd(), to, name, child_of(path, name), depth);
    });
  }

 private:
  Result<> merge_entry(int from, int to, const std::string& name, const std::string& path,
                       int depth) {
    const std::string shown = child_of(root_, path);
    DSEC_ASSIGN(const struct stat staged, on_file("write", shown, status_at(from, name)));
    const auto existing = on_file("write", shown, status_at(to, name));
    if (!failed_with(existing, ENOENT)) DSEC_TRY(existing);
    if (existing && S_ISDIR(staged.st_mode)) {
      DSEC_ASSIGN(const Fd dir, on_file("write into", shown, enter_dir(to, name)));
      if (!is_exact_ || S_ISLNK(existing->st_mode)) new_directories_.erase(path);
      return merge(from, name, dir.get(), path, depth + 1);
    }
    if (existing && S_ISDIR(existing->st_mode)) return file_failure("write", shown, EISDIR);
    if (pass_ == Pass::check) {
      if (is_on_kernel_filesystem(to)) return file_failure("write", shown, EPERM);
      DSEC_TRY(DSEC_FILE_SYS("write", shown, faccessat(to, ".", W_OK, AT_EACCESS)));
      return {};
    }
    if (!is_exact_ && existing && S_ISREG(existing->st_mode) && S_ISREG(staged.st_mode)) {
      best_effort(take_owner(from, name, staged, *existing));
    }
    return move_tree(from, name, to, name, shown);
  }

  // Only root can.
  static Result<> take_owner(int dir, const std::string& name, const struct stat& staged,
                             const struct stat& existing) {
    if (staged.st_uid == existing.st_uid && staged.st_gid == existing.st_gid) return {};
    DSEC_ASSIGN(const Fd file, open_path(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
    DSEC_TRY(DSEC_SYS("chown", fchown(file.get(), existing.st_uid, existing.st_gid)));
    DSEC_TRY(DSEC_SYS("chmod", fchmod(file.get(), staged.st_mode & 07777)));
    return {};
  }

  Pass pass_;
  bool is_exact_;
  const std::string& root_;
  PendingDirectories& new_directories_;
};

Result<> finish_directory(int target, const std::string& path, DirectoryAttributes attributes) {
  DSEC_ASSIGN(const Directory directory, Directory::open(target, path.empty() ? "." : path));
  const std::array times = {attributes.modified, attributes.modified};
  if (const std::optional<Owner>& owner = attributes.owner) {
    DSEC_TRY(DSEC_SYS("chown", fchown(directory.fd(), owner->uid, owner->gid)));
  }
  DSEC_TRY(DSEC_SYS("chmod", fchmod(directory.fd(), attributes.mode)));
  DSEC_TRY(DSEC_SYS("utimens", futimens(directory.fd(), times.data())));
  return {};
}

// The stage is inside the target, which alone is sure to be writable and on the same file system.
Result<PendingDirectories> stage_and_merge(DataReceiver& content, int target,
                                           const std::string& path, Owner owner) {
  const std::string stage_name = draft_name();
  DSEC_TRY(DSEC_FILE_SYS("write into", path, mkdirat(target, stage_name.c_str(), 0700)));
  const Defer discard([&] { best_effort(remove_tree(target, stage_name, path)); });
  DSEC_ASSIGN(const Directory stage,
              on_file("write into", path, Directory::open(target, stage_name)));
  TarReader tar(content);
  DSEC_ASSIGN(PendingDirectories directories, unpack(tar, stage.fd(), path, owner));
  for (const Pass pass : {Pass::check, Pass::move}) {
    DSEC_TRY(Merge(pass, tar.is_exact(), path, directories).merge(stage.fd(), ".", target, "", 0));
  }
  return directories;
}

}  // namespace

Result<> receive_tar(DataReceiver& content, const std::string& path, Owner owner) {
  NewDirectories made(owner);
  DSEC_ASSIGN(const Fd target, on_file("write into", path, made.make(path)));
  DSEC_ASSIGN(PendingDirectories directories, stage_and_merge(content, target.get(), path, owner));
  if (!made.any()) directories.erase("");
  made.keep();
  // Children first, since a parent's mode may shut the way to them.
  for (const auto& [name, attributes] : std::views::reverse(directories)) {
    DSEC_TRY(
        on_file("write", child_of(path, name), finish_directory(target.get(), name, attributes)));
  }
  return {};
}

}  // namespace dsec::guest
