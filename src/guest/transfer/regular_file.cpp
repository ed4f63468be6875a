#include "guest/transfer/regular_file.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "guest/transfer/file_error.h"
#include "guest/transfer/paths.h"

namespace dsec::guest {
namespace {

// /proc/PID/pagemap, for one, is all but endless.
constexpr size_t max_generated_size = 64 * MiB;

}  // namespace

Result<RegularFile> RegularFile::open(int dir, const std::string& path, int flags,
                                      std::string shown) {
  RegularFile file;
  // Looks before it opens, since opening a FIFO wakes its writer, and after, in case of a swap.
  for (const int access : {O_PATH, O_RDONLY | O_NONBLOCK | O_NOCTTY}) {
    DSEC_ASSIGN(file.fd_, on_file("read", shown, open_path(dir, path, access | flags)));
    DSEC_ASSIGN(file.status_, on_file("read", shown, status_of(file.fd_.get())));
    DSEC_TRY(require_regular(file.status_, "read", shown));
  }
  file.shown_ = std::move(shown);
  file.is_generated_ = is_on_kernel_filesystem(file.fd_.get());
  file.remaining_ = file.is_generated_ ? max_generated_size : file.status_.st_size;
  return file;
}

Result<size_t> RegularFile::read(std::span<char> buffer) {
  if (remaining_ == 0 && is_generated_) return file_failure("read", shown_, EOVERFLOW);
  if (remaining_ == 0) return 0;
  const size_t wanted = std::min(buffer.size(), remaining_);
  const auto count = DSEC_FILE_SYS("read", shown_, ::read(fd_.get(), buffer.data(), wanted));
  // A planted link to /proc/self/mem must not pass for a failed disk.
  if (!count && is_generated_) return invalid_request(count.error().message);
  DSEC_TRY(count);
  remaining_ -= *count;
  return *count;
}

Result<> RegularFile::copy_to(int fd) {
  std::string buffer(std::min(remaining_, 128 * KiB), '\0');
  for (;;) {
    DSEC_ASSIGN(const size_t count, read(buffer));
    if (count == 0) return {};
    DSEC_TRY(write_all(fd, {buffer.data(), count}));
  }
}

Result<> require_regular(const struct stat& status, std::string_view verb, std::string_view shown) {
  if (S_ISREG(status.st_mode)) return {};
  if (S_ISDIR(status.st_mode)) return file_failure(verb, shown, EISDIR);
  return invalid_request(concat("cannot ", verb, " ", quote(shown), ": not a regular file"));
}

bool is_on_kernel_filesystem(int fd) {
  struct statfs filesystem = {};
  if (fstatfs(fd, &filesystem) != 0) return false;
  const auto type = filesystem.f_type;
  return type == PROC_SUPER_MAGIC || type == SYSFS_MAGIC || type == CGROUP_SUPER_MAGIC ||
         type == CGROUP2_SUPER_MAGIC;
}

}  // namespace dsec::guest
