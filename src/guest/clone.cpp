#include "guest/clone.h"

#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

namespace dsec::guest {
namespace {

#if defined(__SANITIZE_ADDRESS__)
constexpr bool can_borrow = false;  // the child would leave ASan's map of our stack wrong
#else
constexpr bool can_borrow = true;
#endif

// The C library has no clone3, and its syscall() will not do: a child on our stack would overwrite
// the address that we return to. Gives -errno on failure.
[[gnu::always_inline]] inline long clone3_in_place(clone_args& arguments) {
#if defined(__x86_64__)
  long result = SYS_clone3;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(&arguments), "S"(sizeof arguments)
               : "rcx", "r11", "memory");
#elif defined(__aarch64__)
  register long result asm("x0") = reinterpret_cast<long>(&arguments);
  register long size asm("x1") = sizeof arguments;
  register long number asm("x8") = SYS_clone3;
  asm volatile("svc 0" : "+r"(result) : "r"(size), "r"(number) : "memory");
#endif
  return result;
}

// Not inlined, so that the child works only in frames below ours.
[[noreturn, gnu::noinline]] void run_child(const std::function<void()>& child) noexcept {
  child();
  _exit(1);
}

}  // namespace

// Inlined, it would let the child reuse slots of the caller's frame that only the parent needs.
[[gnu::noinline]] Result<pid_t> clone_child(int cgroup, Memory memory,
                                            const std::function<void()>& child,
                                            unsigned namespaces) {
  clone_args arguments = {.flags = namespaces, .exit_signal = SIGCHLD};
  if (can_borrow && memory == Memory::borrowed) arguments.flags |= CLONE_VM | CLONE_VFORK;
  if (cgroup >= 0) {
    arguments.flags |= CLONE_INTO_CGROUP;
    arguments.cgroup = cgroup;
  }
  const long result = clone3_in_place(arguments);
  if (result == 0) run_child(child);
  if (result < 0) return system_failure("fork", static_cast<int>(-result));
  return static_cast<pid_t>(result);
}

}  // namespace dsec::guest
