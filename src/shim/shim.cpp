// How dsec-shim.so, which is preloaded into QEMU, maps its memory. See pieces.h.

#include <linux/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/pieces.h"

namespace dsec::shim {
namespace {

bool is_same_file(int first, int second) {
  struct stat one{};
  struct stat other{};
  return fstat(first, &one) == 0 && fstat(second, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

// Gives 0 if `fd` is no stand-in.
long map_pieces(void* wanted, size_t size, int protection, int flags, int fd) {
  constexpr int own = MAP_PRIVATE | MAP_NORESERVE;
  long base = 0;
  Piece piece;
  for (off_t at = 0; pread(table_descriptor, &piece, sizeof piece, at) == sizeof piece;
       at += sizeof piece) {
    if (!is_same_file(fd, piece.stand_in)) continue;
    if (base == 0)
      base = syscall(SYS_mmap, wanted, size, protection, own | MAP_ANONYMOUS | (flags & MAP_FIXED),
                     -1, 0);
    if (base == -1 ||
        (piece.size > 0 && syscall(SYS_mmap, base + piece.start, piece.size, protection,
                                   own | MAP_FIXED, piece.source, piece.source_start) == -1))
      return -1;
  }
  return base;
}

}  // namespace
}  // namespace dsec::shim

// What the C library's mmap is called in a program with large files.
extern "C" void* mmap64(void* wanted, size_t size, int protection, int flags, int fd,
                        off_t offset) {
  long address = 0;
  if (fd >= 0 && (flags & MAP_SHARED) != 0)
    address = dsec::shim::map_pieces(wanted, size, protection, flags, fd);
  if (address == 0) address = syscall(SYS_mmap, wanted, size, protection, flags, fd, offset);
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}
