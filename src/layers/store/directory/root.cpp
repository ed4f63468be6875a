#include "layers/store/directory/root.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "layers/store/naming.h"

namespace dsec::layers::directory {
namespace {

constexpr int64_t zfs_magic = 0x2fc12fc1;
constexpr int64_t bcachefs_magic = 0xca451a4e;
constexpr int64_t lustre_magic = 0x0bd00bd0;

// NFS says ESTALE if another host replaces or removes a file between its look-up and its use.
template <class Call>
auto until_fresh(Call call) {
  for (int attempt = 1;; ++attempt) {
    auto result = call();
    if (attempt == stale_attempts || !failed_with(result, ESTALE)) return result;
  }
}

}  // namespace

double settle_seconds_of(int64_t type) {
  switch (type) {
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case TMPFS_MAGIC:
    case RAMFS_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case zfs_magic:
    case bcachefs_magic:
      return 0;
    case lustre_magic:  // Its locks keep caches coherent, so this is only a margin.
      return 5;
    case FUSE_SUPER_MAGIC:  // 3FS caches names and attributes for 30 s.
      return 35;
    default:  // NFS does for up to 60 s.
      return 65;
  }
}

std::string Root::path_to(std::string_view key) const { return concat(path_, "/", key); }

int64_t Root::type() const {
  struct statfs about{};
  // Asked of the drafts' folder, since a bare mount point has the type of the disk beneath it.
  if (type_ == 0 && statfs(path_to(drafts_folder).c_str(), &about) == 0) type_ = about.f_type;
  return type_;
}

// Else an object that another host has just published may seem missing, if we asked for it before.
void Root::forget_cached_name(const std::string& key) const {
  const std::string folder = path_to(key.substr(0, key.find('/')));
  if (type() == FUSE_SUPER_MAGIC) {
    // The kernel looks up a link's new name afresh, and only then refuses to link a directory.
    const auto refusal = [&](const std::string& name) {
      return link(path_.c_str(), name.c_str()) == 0 ? 0 : errno;
    };
    if (refusal(path_to(key)) == ENOENT && refusal(folder) == EEXIST) refusal(path_to(key));
  } else if (type() == NFS_SUPER_MAGIC) {
    // Opening a directory asks whether it has changed, and drops its cached names if so.
    if (open_dir(AT_FDCWD, folder)) return;
    best_effort(open_dir(AT_FDCWD, path_));
  }
}

Result<std::optional<Fd>> Root::open(const std::string& key) const {
  forget_cached_name(key);
  // Without O_NONBLOCK, a FIFO in an object's place would hang the caller.
  auto file = until_fresh(
      [&] { return open_at(AT_FDCWD, path_to(key), O_RDONLY | O_NONBLOCK | O_NOCTTY); });
  if (!failed_with(file, ENOENT)) return file;
  DSEC_TRY(check_present());
  return std::nullopt;
}

Result<std::optional<struct stat>> Root::status(const std::string& key) const {
  forget_cached_name(key);
  const std::string path = path_to(key);
  struct stat status{};
  const auto found = until_fresh([&] { return DSEC_SYS("stat", stat(path.c_str(), &status)); });
  if (found) return status;
  if (!failed_with(found, ENOENT)) return with_context(found.error(), quote(path));
  DSEC_TRY(check_present());
  return std::nullopt;
}

Result<> Root::check_present() const {
  if (access(path_to(drafts_folder).c_str(), F_OK) == 0) return {};
  if (const int error = errno; error != ENOENT) return system_failure(quote(path_), error);
  return platform_fault(concat("there is no store at ", quote(path_),
                               " now; is it mounted? To start a new one, make ",
                               quote(path_to(drafts_folder))));
}

}  // namespace dsec::layers::directory
