#include "jail/helper/cell.h"

#include <sys/epoll.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"
#include "jail/helper/namespaces.h"
#include "jail/helper/oom_score.h"
#include "jail/helper/protected_paths.h"
#include "jail/helper/roles.h"
#include "jail/helper/system_mounts.h"
#include "wire/codec.h"
#include "wire/inherited.h"

namespace dsec::jail {
namespace {

namespace inherited = wire::inherited;

constexpr int set_memory_merge = 67;  // PR_SET_MEMORY_MERGE, which Debian 12's headers lack

Result<> become_guest(const Message& order, const DevHandles& dev, const Fd& epoll, int& socket) {
  DSEC_ASSIGN(const auto spawn, wire::decode<SpawnOrder>(order.bytes));
  if (order.descriptors.size() != 2 + spawn.numbers.size())
    return system_failure("receive descriptors", EMFILE);
  constexpr int program = inherited::end;
  std::vector<std::pair<int, int>> moves = {{dev.null.get(), STDIN_FILENO},
                                            {dev.null.get(), STDOUT_FILENO},
                                            {dev.null.get(), STDERR_FILENO},
                                            {dev.covered_dir.get(), inherited::covered_dir},
                                            {dev.devpts.get(), inherited::devpts},
                                            {epoll.get(), inherited::epoll},
                                            {guest_program, program}};
  for (size_t index = 0; index < spawn.numbers.size(); ++index) {
    moves.emplace_back(order.descriptors[2 + index].get(), spawn.numbers[index]);
  }
  DSEC_TRY(keep_only_descriptors(moves, socket, true));
  DSEC_TRY(DSEC_SYS("fcntl", fcntl(program, F_SETFD, FD_CLOEXEC)));
  std::string name = "dsec-guest";
  const std::array<char*, 2> argv = {name.data(), nullptr};
  execveat(program, "", argv.data(), &argv[1], AT_EMPTY_PATH);
  return system_failure("start the guest", errno);
}

// Returns only on failure.
Result<> set_up(const Message& order, const HostCpus& cpus, uid_t owner, int& socket) {
  // Or the server could not tell that the spawner has died.
  close(helper_socket);
  if (std::signal(SIGCHLD, SIG_DFL) == SIG_ERR) return system_failure("reset SIGCHLD", errno);
  DSEC_TRY(DSEC_SYS("setsid", setsid()));

  // All that is the same for every sandbox, and can be done before one is asked for.
  DSEC_TRY(mount_proc());
  DSEC_ASSIGN(const Fd user_namespace, make_namespaces(owner));
  DSEC_ASSIGN(const Fd sysctls, open_dir(AT_FDCWD, "/proc/sys"));
  DSEC_ASSIGN(const DevHandles dev, mount_dev());
  DSEC_TRY(restrict_proc());
  DSEC_TRY(show_own_meminfo(dev.covered_dir));
  DSEC_TRY(offer_self_to_oom_killer());
  DSEC_ASSIGN(const Fd epoll, DSEC_SYS_FD("epoll_create", epoll_create1(EPOLL_CLOEXEC)));
  send_report(socket, {});

  DSEC_ASSIGN(const Message message, receive_message(socket));
  DSEC_ASSIGN(const auto launch, wire::decode<LaunchOrder>(message.bytes));
  if (message.descriptors.size() != 1) return system_failure("receive the root", EMFILE);
  DSEC_TRY(resize_shm(launch.shm_size_mb));
  DSEC_TRY(show_cpu_count(cpus.views, launch.cpu_count, dev.covered_dir));
  cpus.nodes.confine(owner, launch.cpu_count);
  if (launch.merges_pages)
    DSEC_TRY(DSEC_SYS("let KSM merge its pages", prctl(set_memory_merge, 1, 0, 0, 0)));
  DSEC_TRY(enter_root(message.descriptors[0]));
  DSEC_TRY(protect_paths(message.descriptors[0], launch.protected_paths));
  DSEC_TRY(become_sandbox_root(user_namespace, sysctls));
  if (Result<> failed = become_guest(order, dev, epoll, socket); !failed) {
    // Here, before a stale Fd closes the socket's new number.
    send_report(socket, failed);
    _exit(1);
  }
  return {};
}

}  // namespace

void run_cell(const Message& order, const HostCpus& cpus, uid_t owner) {
  int socket = order.descriptors[0].get();
  const Result<> failed = set_up(order, cpus, owner, socket);
  send_report(socket, failed);
  _exit(1);
}

}  // namespace dsec::jail
