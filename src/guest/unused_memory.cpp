#include "guest/unused_memory.h"

#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "base/units.h"

namespace dsec::guest {
namespace {

constexpr uintptr_t deepest_stack = MiB;
constexpr uintptr_t own_frames = KiB;

[[gnu::noinline]] void release_stack() {
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  // Only beneath the first thread's stack, which holds these bytes, is nothing else mapped.
  if (getauxval(AT_RANDOM) - frame > deepest_stack) return;
  const uintptr_t end = (frame - own_frames) & -getauxval(AT_PAGESZ);
  // It skips what the stack has not grown into, and reports that as an error.
  syscall(SYS_madvise, end - deepest_stack, deepest_stack, MADV_DONTNEED);
}

}  // namespace

void release_unused_memory() {
  malloc_trim(0);
  release_stack();
}

}  // namespace dsec::guest
