#include "guest/transfer/write_file.h"

#include <cstdio>

#include "base/file.h"
#include "guest/transfer/file_error.h"
#include "guest/transfer/paths.h"

namespace dsec::guest {
namespace {

// A new file under a hidden name, removed unless it is published.
class Draft {
 public:
  explicit Draft(int dir) : dir_(dir) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (file_.is_open()) unlinkat(dir_, name_.c_str(), 0);
  }

  Result<> fill(DataReceiver& content) {
    DSEC_ASSIGN(file_, open_path(dir_, name_, O_WRONLY | O_CREAT | O_EXCL, 0600));
    for (;;) {
      DSEC_ASSIGN(const std::string_view bytes, content.read());
      if (bytes.empty()) return {};
      DSEC_TRY(write_all(file_.get(), bytes));
    }
  }

  Result<> publish(const std::string& name, Owner owner, mode_t mode) {
    const auto given = DSEC_SYS("chown", fchown(file_.get(), owner.uid, owner.gid));
    // A user's own file may have a group that the user cannot give.
    if (!failed_with(given, EPERM) || owner.uid != geteuid()) DSEC_TRY(given);
    // Last, since a write or a change of owner clears the setuid bit.
    DSEC_TRY(DSEC_SYS("chmod", fchmod(file_.get(), mode)));
    DSEC_TRY(DSEC_SYS("rename", renameat(dir_, name_.c_str(), dir_, name.c_str())));
    file_.reset();
    return {};
  }

  Result<RegularFile> reopen(const std::string& shown) const {
    return RegularFile::open(dir_, name_, O_NOFOLLOW, shown);
  }

 private:
  int dir_;
  std::string name_ = draft_name();
  Fd file_;
};

Result<> replace(DataReceiver& content, const Place& place, Owner owner, mode_t mode) {
  Draft draft(place.dir.get());
  DSEC_TRY(draft.fill(content));
  return draft.publish(place.name, owner, mode);
}

// For a user who may write the file but not replace it. The old content is touched only once the
// new has all arrived and has its space.
Result<> overwrite(DataReceiver& content, const Place& place, const FileRequest& request) {
  constexpr int flags = O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
  DSEC_ASSIGN(const Fd file, open_path(place.dir.get(), place.name, flags));
  DSEC_ASSIGN(const struct stat status, status_of(file.get()));
  DSEC_TRY(require_regular(status, "write", request.path));
  DSEC_ASSIGN(const Fd scratch, enter_dir(AT_FDCWD, "/tmp"));
  Draft draft(scratch.get());
  DSEC_TRY(draft.fill(content));
  DSEC_ASSIGN(RegularFile whole, draft.reopen(request.path));
  const off_t size = whole.status().st_size;
  if (size > 0) DSEC_TRY(DSEC_SYS("allocate", fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size)));
  DSEC_TRY(whole.copy_to(file.get()));
  DSEC_TRY(DSEC_SYS("truncate", ftruncate(file.get(), size)));
  if (status.st_uid == geteuid()) DSEC_TRY(DSEC_SYS("chmod", fchmod(file.get(), request.mode)));
  return {};
}

bool may_replace(const Place& place, const struct stat& existing) {
  if (geteuid() == 0) return true;
  return existing.st_uid == geteuid() && faccessat(place.dir.get(), ".", W_OK, AT_EACCESS) == 0;
}

Result<> store(DataReceiver& content, const FileRequest& request, Owner owner) {
  DSEC_ASSIGN(const Place place, locate_through_links(request.path));
  if (is_on_kernel_filesystem(place.dir.get())) return system_failure("write", EPERM);
  const auto existing = status_at(place.dir.get(), place.name);
  if (failed_with(existing, ENOENT)) return replace(content, place, owner, request.mode);
  DSEC_TRY(existing);
  DSEC_TRY(require_regular(*existing, "write", request.path));
  if (!may_replace(place, *existing)) return overwrite(content, place, request);
  return replace(content, place, {existing->st_uid, existing->st_gid}, request.mode);
}

}  // namespace

Result<> receive_file(DataReceiver& content, const FileRequest& request, Owner owner) {
  const std::string& path = request.path;
  if (path.ends_with('/')) return file_failure("write", path, EISDIR);
  NewDirectories parents(owner);
  DSEC_TRY(on_file("write", path, parents.make(parent_of(path))));
  DSEC_TRY(on_file("write", path, store(content, request, owner)));
  parents.keep();
  return {};
}

}  // namespace dsec::guest
