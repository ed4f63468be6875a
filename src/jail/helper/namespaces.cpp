#include "jail/helper/namespaces.h"

#include <grp.h>
#include <linux/securebits.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/helper/hostname.h"
#include "jail/ids.h"

namespace dsec::jail {
namespace {

constexpr std::array namespace_paths = {"/proc/self/ns/user", "/proc/self/ns/net",
                                        "/proc/self/ns/ipc", "/proc/self/ns/uts"};
using NamespaceFds = std::array<int, namespace_paths.size()>;

// The whole life of the child that the namespaces are made with. It shares our descriptors.
[[gnu::no_sanitize_address]] int open_namespaces(void* result) {
  int* fds = static_cast<int*>(result);
  for (const char* path : namespace_paths) *fds++ = open(path, O_RDONLY | O_CLOEXEC);
  return 0;
}

// A user namespace belongs to the effective user that makes it.
Result<pid_t> clone_as(uid_t owner, int governed, NamespaceFds& fds) {
  const int flags = CLONE_NEWUSER | governed | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD;
  alignas(16) std::array<char, 16384> stack;
  DSEC_TRY(DSEC_SYS("keep capabilities", prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP)));
  DSEC_TRY(DSEC_SYS("seteuid", seteuid(owner)));
  DSEC_ASSIGN(const pid_t child,
              DSEC_SYS("make namespaces", clone(open_namespaces, stack.end(), flags, fds.data())));
  DSEC_TRY(DSEC_SYS("seteuid", seteuid(0)));
  DSEC_TRY(DSEC_SYS("reset securebits", prctl(PR_SET_SECUREBITS, 0)));
  return child;
}

constexpr int other_namespaces = CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;

Result<Fd> make_user_namespace(uid_t owner, int governed) {
  NamespaceFds opened{};
  opened.fill(-1);
  DSEC_ASSIGN(const pid_t child, clone_as(owner, governed, opened));
  Fd user(opened[0]);
  DSEC_TRY(write_id_maps(child));
  DSEC_TRY(DSEC_SYS("wait", waitpid(child, nullptr, 0)));
  for (const int fd : std::span(opened).subspan(1)) {
    const Fd other(fd);
    DSEC_TRY(DSEC_SYS("enter a namespace", setns(other.get(), 0)));
  }
  DSEC_TRY(DSEC_SYS("sethostname", sethostname(hostname.data(), hostname.size())));
  DSEC_TRY(bring_loopback_up());
  return user;
}

// As under Docker.
Result<> allow_low_ports(int sysctls) {
  return write_control(sysctls, "net/ipv4/ip_unprivileged_port_start", "0");
}

}  // namespace

Result<Fd> make_namespaces(uid_t owner) { return make_user_namespace(owner, other_namespaces); }

Result<Fd> make_namespaces_for_calls(uid_t owner) {
  DSEC_TRY(DSEC_SYS("make namespaces", unshare(other_namespaces | CLONE_NEWCGROUP)));
  DSEC_ASSIGN(const Fd sysctls, open_dir(AT_FDCWD, "/proc/sys"));
  DSEC_TRY(allow_low_ports(sysctls.get()));
  return make_user_namespace(owner, 0);
}

Result<> become_root_of(const Fd& user_namespace, const Fd& sysctls) {
  DSEC_TRY(DSEC_SYS("enter the user namespace", setns(user_namespace.get(), CLONE_NEWUSER)));
  DSEC_TRY(DSEC_SYS("setgroups", setgroups(0, nullptr)));
  DSEC_TRY(DSEC_SYS("setresgid", setresgid(0, 0, 0)));
  DSEC_TRY(DSEC_SYS("setresuid", setresuid(0, 0, 0)));
  // A nested user namespace would bring back every capability, and the kernel code behind them.
  return write_control(sysctls.get(), "user/max_user_namespaces", "0");
}

Result<> become_sandbox_root(const Fd& user_namespace, const Fd& sysctls) {
  DSEC_TRY(become_root_of(user_namespace, sysctls));
  // As under Docker, any user may ping.
  DSEC_TRY(write_control(sysctls.get(), "net/ipv4/ping_group_range",
                         concat("0 ", sandbox_id_count - 1)));
  return allow_low_ports(sysctls.get());
}

Result<> bring_loopback_up() {
  DSEC_ASSIGN(const Fd any_socket,
              DSEC_SYS_FD("socket", socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)));
  ifreq request{};
  std::string_view("lo").copy(request.ifr_name, IFNAMSIZ);
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  DSEC_TRY(DSEC_SYS("bring loopback up", ioctl(any_socket.get(), SIOCSIFFLAGS, &request)));
  return {};
}

}  // namespace dsec::jail
