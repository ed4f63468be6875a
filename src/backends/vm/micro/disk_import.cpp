#include "backends/vm/micro/disk_import.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/container/file_lookup.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/ids.h"
#include "layers/positioned_io.h"

namespace dsec::backends {
namespace {

constexpr uid_t nobody_in_sandbox = jail::sandbox_root + 65534;

bool is_plain_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && !name.contains('/') &&
         !name.contains('\0');
}

bool is_plain_path(std::string_view path) {
  return path.empty() ||
         (path.starts_with('/') && std::ranges::all_of(split(path.substr(1), '/'), is_plain_name));
}

uid_t id_in_sandbox(int64_t id) {
  return id >= jail::sandbox_root && id < jail::first_owner ? static_cast<uid_t>(id)
                                                            : nobody_in_sandbox;
}

bool is_kept_xattr(std::string_view name) {
  return !name.contains('\0') &&
         (name.starts_with("user.") || name.starts_with("system.posix_acl_") ||
          name == "security.capability" || name == "trusted.overlay.opaque" ||
          name == "trusted.overlay.redirect");
}

class DiskImport {
 public:
  explicit DiskImport(const Fd& root) : root_(root) {}

  Result<> take_entry(wire::DiskEntry entry) {
    if (!is_plain_path(entry.directory) || !is_plain_path(entry.same_as) ||
        (entry.name.empty() ? !S_ISDIR(entry.mode) : !is_plain_name(entry.name)))
      return nonsense_from_machine("a bad path");
    if (!dir_.is_open() || entry.directory != entry_.directory) {
      DSEC_ASSIGN(dir_, open_beneath(root_, entry.directory));
    }
    entry_ = std::move(entry);
    if (entry_.name.empty()) return set_attributes(".");
    if (!entry_.same_as.empty()) return link_to_earlier();
    return make_file(entry_.name.c_str());
  }

  Result<> take_data(std::string_view bytes) const {
    int64_t offset = -1;
    if (bytes.size() >= sizeof offset) std::memcpy(&offset, bytes.data(), sizeof offset);
    bytes.remove_prefix(std::min(bytes.size(), sizeof offset));
    if (!file_.is_open() || offset < 0 || offset > entry_.size - std::ssize(bytes))
      return nonsense_from_machine("data that belongs to no file");
    return layers::write_sparsely_at(file_.get(), offset, bytes);
  }

  // A write would undo some of its attributes.
  Result<> finish_file() {
    return std::exchange(file_, {}).is_open() ? set_attributes(entry_.name.c_str()) : Result<>();
  }

  std::string path() const { return concat(entry_.directory, "/", entry_.name); }

 private:
  Result<> make_file(const char* name) {
    const int dir = dir_.get();
    if (S_ISDIR(entry_.mode)) {
      DSEC_TRY(DSEC_SYS("mkdir", mkdirat(dir, name, 0700)));
      return jail::give_to_sandbox_root(dir, name);
    }
    if (S_ISREG(entry_.mode)) {
      DSEC_ASSIGN(file_, open_at(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0600));
      DSEC_TRY(DSEC_SYS("size a file", ftruncate(file_.get(), entry_.size)));
      return {};
    }
    if ((entry_.mode & S_IFMT) == 0) return nonsense_from_machine("a file of no type");
    DSEC_TRY(
        DSEC_SYS("make a file", S_ISLNK(entry_.mode)
                                    ? symlinkat(entry_.link_target.c_str(), dir, name)
                                    : mknodat(dir, name, entry_.mode & S_IFMT, entry_.device)));
    return set_attributes(name);
  }

  Result<> link_to_earlier() const {
    const size_t slash = entry_.same_as.rfind('/');
    DSEC_ASSIGN(const Fd earlier, open_beneath(root_, entry_.same_as.substr(0, slash)));
    DSEC_TRY(DSEC_SYS("link", linkat(earlier.get(), &entry_.same_as[slash + 1], dir_.get(),
                                     entry_.name.c_str(), 0)));
    return {};
  }

  // Of a file that we have just made, with the type that its entry has.
  Result<> set_attributes(const char* name) const {
    const int dir = dir_.get();
    DSEC_TRY(DSEC_SYS("chown", fchownat(dir, name, id_in_sandbox(entry_.uid),
                                        id_in_sandbox(entry_.gid), AT_SYMLINK_NOFOLLOW)));
    if (!S_ISLNK(entry_.mode))
      DSEC_TRY(DSEC_SYS("chmod", fchmodat(dir, name, entry_.mode & 07777, 0)));
    const std::string target = concat(path_of(dir), "/", name);
    for (const auto& xattr : entry_.xattrs) {
      if (!is_kept_xattr(xattr.first)) continue;
      DSEC_TRY(DSEC_SYS("setxattr", lsetxattr(target.c_str(), xattr.first.c_str(),
                                              xattr.second.data(), xattr.second.size(), 0)));
    }
    const timespec time = {entry_.mtime, entry_.mtime_nanoseconds};
    const std::array times = {time, time};
    DSEC_TRY(DSEC_SYS("set times", utimensat(dir, name, times.data(), AT_SYMLINK_NOFOLLOW)));
    return {};
  }

  const Fd& root_;
  wire::DiskEntry entry_;
  Fd dir_;
  Fd file_;
};

Result<> take_frame(DiskImport& disk, const wire::Frame& frame) {
  if (frame.type == wire::FrameType::data) return disk.take_data(frame.payload);
  DSEC_TRY(disk.finish_file());
  if (frame.type == wire::FrameType::end) return {};
  Result<wire::DiskEntry> entry = wire::decode<wire::DiskEntry>(frame.payload);
  if (frame.type != wire::FrameType::disk_entry || !entry)
    return nonsense_from_machine("a bad entry");
  return disk.take_entry(std::move(*entry));
}

}  // namespace

Result<> import_disk(InitCall& call, const Fd& root) {
  DiskImport disk(root);
  for (;;) {
    DSEC_ASSIGN(const wire::Frame frame, call.receive());
    if (const Result<> taken = take_frame(disk, frame); !taken) {
      const Failure failure = with_context(taken.error(), quote(disk.path()));
      // The rest can all be brought about by what it sends.
      const bool is_ours =
          failed_with(taken, EIO) || failed_with(taken, EMFILE) || failed_with(taken, ENOMEM);
      return is_ours ? failure : caused_by(Cause::sandbox, failure);
    }
    if (frame.type == wire::FrameType::end) return {};
  }
}

}  // namespace dsec::backends
