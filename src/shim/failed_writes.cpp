// The calls with which QEMU writes to disks, by their names in a program with large files.

#include "shim/failed_writes.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace {

long checked(long result) {
  // A guest can bring other errors about, and must not pass its end off as the host's fault.
  const bool host_has_failed = result < 0 && (errno == ENOSPC || errno == EDQUOT || errno == EIO);
  if (host_has_failed && std::getenv(dsec::shim::exit_on_failed_write) != nullptr) _exit(1);
  return result;
}

}  // namespace

extern "C" ssize_t pwrite64(int fd, const void* bytes, size_t size, off_t offset) {
  return checked(syscall(SYS_pwrite64, fd, bytes, size, offset));
}

extern "C" ssize_t pwritev64(int fd, const struct iovec* parts, int count, off_t offset) {
  return checked(syscall(SYS_pwritev, fd, parts, long{count}, offset, 0L));
}

extern "C" int fallocate64(int fd, int mode, off_t offset, off_t size) {
  return static_cast<int>(checked(syscall(SYS_fallocate, fd, mode, offset, size)));
}
