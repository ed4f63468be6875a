#include "machine/privileged_cell.h"

#include <linux/sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/helper/hostname.h"
#include "jail/helper/namespaces.h"
#include "jail/mount.h"
#include "jail/spawner.h"
#include "machine/layout.h"
#include "wire/inherited.h"

namespace dsec::machine {
namespace {

namespace inherited = wire::inherited;
using jail::mount_new;

constexpr unsigned long no_programs = MS_NOSUID | MS_NODEV | MS_NOEXEC;

Result<> enter_sandbox_root(const Fd& root) {
  DSEC_TRY(mount_new("a private tree", "", "/", MS_REC | MS_PRIVATE));
  DSEC_TRY(jail::attach(root, "/"));
  DSEC_TRY(DSEC_SYS("fchdir", fchdir(root.get())));
  DSEC_TRY(DSEC_SYS("chroot", chroot(".")));
  DSEC_TRY(mount_new("proc", "proc", "/proc", no_programs));
  DSEC_TRY(mount_new("sysfs", "sysfs", "/sys", no_programs));
  return mount_new("cgroup2", "cgroup2", cgroup_root, no_programs);
}

// Gives the directory that /dev/pts covers.
Result<Fd> mount_devices(int64_t shm_size_mb) {
  DSEC_TRY(mount_new("devtmpfs", "devtmpfs", "/dev", MS_NOSUID));
  for (const char* dir : {"/dev/shm", "/dev/pts", "/dev/mqueue"}) DSEC_TRY(make_dir(AT_FDCWD, dir));
  for (const auto& [path, target] : {std::pair{"/dev/fd", "/proc/self/fd"},
                                     {"/dev/stdin", "/proc/self/fd/0"},
                                     {"/dev/stdout", "/proc/self/fd/1"},
                                     {"/dev/stderr", "/proc/self/fd/2"}})
    DSEC_TRY(DSEC_SYS("symlink", symlink(target, path)));
  DSEC_TRY(mount_new("tmpfs", "shm", "/dev/shm", MS_NOSUID | MS_NODEV,
                     concat("mode=1777,size=", shm_size_mb, "m")));
  DSEC_TRY(mount_new("mqueue", "mqueue", "/dev/mqueue", no_programs));
  DSEC_TRY(DSEC_SYS("chmod", chmod("/dev/pts", 0711)));
  DSEC_ASSIGN(Fd covered, open_dir(AT_FDCWD, "/dev/pts"));
  DSEC_TRY(mount_new("devpts", "devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC,
                     "ptmxmode=0666,mode=0620,gid=5"));
  return covered;
}

// Docker's overlays cannot lie on another.
Result<> mount_docker_disk() {
  const Result<> mounted =
      mount_new("ext4", docker_device, docker_dir, MS_NOATIME, scratch_options);
  // The image has something else there.
  if (failed_with(mounted, ENOENT) || failed_with(mounted, ENOTDIR)) return {};
  rmdir(concat(docker_dir, "/lost+found").c_str());
  return mounted;
}

// Returns only on failure.
Result<> become_privileged_guest(const wire::BootOrder& order, const Fd& guest_program,
                                 const CellParts& parts, int& socket) {
  DSEC_TRY(DSEC_SYS("setsid", setsid()));
  DSEC_TRY(DSEC_SYS("sethostname", sethostname(jail::hostname.data(), jail::hostname.size())));
  DSEC_TRY(jail::bring_loopback_up());
  DSEC_TRY(enter_sandbox_root(parts.root));
  DSEC_ASSIGN(const Fd covered, mount_devices(order.shm_size_mb));
  DSEC_TRY(mount_docker_disk());
  // As under Docker.
  DSEC_TRY(write_control(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"));

  DSEC_ASSIGN(const Fd null, open_at(AT_FDCWD, "/dev/null", O_RDWR));
  DSEC_ASSIGN(const Fd devpts, open_dir(AT_FDCWD, "/dev/pts"));
  DSEC_ASSIGN(const Fd epoll, DSEC_SYS_FD("epoll_create", epoll_create1(EPOLL_CLOEXEC)));
  constexpr int program = inherited::end;
  std::vector<std::pair<int, int>> moves = {{null.get(), STDIN_FILENO},
                                            {null.get(), STDOUT_FILENO},
                                            {null.get(), STDERR_FILENO},
                                            {parts.listener.get(), inherited::listener},
                                            {covered.get(), inherited::covered_dir},
                                            {devpts.get(), inherited::devpts},
                                            {epoll.get(), inherited::epoll},
                                            {guest_program.get(), program}};
  for (const auto& [number, fd] : parts.cgroups.for_guest) moves.emplace_back(fd.get(), number);
  Result<> failed = keep_only_descriptors(moves, socket, true);
  if (failed) {
    fcntl(program, F_SETFD, FD_CLOEXEC);
    std::string name = "dsec-guest";
    std::string mode = inherited::privileged_argument;
    const std::array<char*, 3> argv = {name.data(), mode.data(), nullptr};
    execveat(program, "", argv.data(), &argv[2], AT_EMPTY_PATH);
    failed = system_failure("start the guest", errno);
  }
  // Here, before a stale Fd closes the socket's new number.
  jail::send_report(socket, failed);
  _exit(1);
}

}  // namespace

Result<> start_privileged_cell(const wire::BootOrder& order, const Fd& guest_program,
                               const CellParts& parts) {
  DSEC_ASSIGN(auto ends, make_socket_pair(SOCK_SEQPACKET));
  clone_args arguments = {.flags = CLONE_NEWNS | CLONE_NEWPID | CLONE_INTO_CGROUP,
                          .exit_signal = SIGCHLD,
                          .cgroup = static_cast<uint64_t>(parts.cgroups.guest.get())};
  DSEC_ASSIGN(const long child,
              DSEC_SYS("clone the guest", syscall(SYS_clone3, &arguments, sizeof arguments)));
  if (child == 0) {
    int socket = ends.second.get();
    const Result<> failed = become_privileged_guest(order, guest_program, parts, socket);
    jail::send_report(socket, failed);
    _exit(1);
  }
  ends.second.reset();
  return jail::WaitingCell(std::move(ends.first)).await_guest();
}

}  // namespace dsec::machine
