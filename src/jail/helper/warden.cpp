#include "jail/helper/warden.h"

#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "jail/helper/c_strings.h"
#include "jail/helper/namespaces.h"
#include "jail/helper/oom_score.h"
#include "jail/helper/resource_limit.h"
#include "jail/helper/system_mounts.h"
#include "wire/codec.h"
#include "wire/inherited.h"

namespace dsec::jail {
namespace {

constexpr uid_t warden_user = 1;
constexpr uid_t vmm_user = 2;

struct Orders {
  VmmOrder vmm;
  Fd root, network, output, errors, status;
  std::vector<Fd> for_vmm;
  int workload_cgroup = -1;
  std::vector<int> v1_tasks;
};

Result<> receive_orders(const Message& message, const SpawnOrder& spawn, Orders& orders) {
  const int socket = message.descriptors[0].get();
  for (size_t index = 0; index < spawn.numbers.size(); ++index) {
    const int fd = message.descriptors.at(2 + index).get();
    if (spawn.numbers[index] == wire::inherited::workload_cgroup) orders.workload_cgroup = fd;
    if (spawn.numbers[index] >= wire::inherited::v1_first_tasks) orders.v1_tasks.push_back(fd);
  }
  DSEC_ASSIGN(Message first, receive_message(socket));
  DSEC_ASSIGN(orders.vmm, wire::decode<VmmOrder>(first.bytes));
  const std::array own = {&orders.root, &orders.network, &orders.output, &orders.errors,
                          &orders.status};
  if (first.descriptors.size() != own.size()) return system_failure("receive descriptors", EMFILE);
  for (size_t index = 0; index < own.size(); ++index)
    *own[index] = std::move(first.descriptors[index]);
  while (std::ssize(orders.for_vmm) < orders.vmm.descriptor_count) {
    DSEC_ASSIGN(Message more, receive_message(socket));
    for (Fd& fd : more.descriptors) orders.for_vmm.push_back(std::move(fd));
  }
  return {};
}

Result<> enter_jail(const Orders& orders, uid_t owner) {
  DSEC_TRY(mount_proc());
  DSEC_ASSIGN(const Fd user_namespace, make_namespaces(owner));
  DSEC_TRY(DSEC_SYS("enter its network", setns(orders.network.get(), CLONE_NEWNET)));
  DSEC_ASSIGN(const Fd sysctls, open_dir(AT_FDCWD, "/proc/sys"));
  DSEC_TRY(mount_dev());
  if (orders.vmm.uses_kvm) {
    DSEC_TRY(DSEC_SYS("make /dev/kvm", mknod("/dev/kvm", S_IFCHR, makedev(10, 232))));
    DSEC_TRY(DSEC_SYS("chmod", chmod("/dev/kvm", 0666)));
  }
  DSEC_TRY(restrict_proc());
  DSEC_TRY(offer_self_to_oom_killer());
  DSEC_TRY(enter_root(orders.root));
  return become_root_of(user_namespace, sysctls);
}

// This drops every capability.
Result<> become_user(uid_t user) {
  DSEC_TRY(DSEC_SYS("setresgid", setresgid(user, user, user)));
  DSEC_TRY(DSEC_SYS("setresuid", setresuid(user, user, user)));
  DSEC_TRY(DSEC_SYS("forbid new privileges", prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)));
  return {};
}

// Returns only on failure.
Result<> become_vmm(Orders& orders, const Fd& output) {
  for (const int tasks : orders.v1_tasks) DSEC_TRY(write_all(tasks, "0"));
  DSEC_TRY(set_limit(RLIMIT_FSIZE, orders.vmm.largest_file_bytes, orders.vmm.largest_file_bytes));
  if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR) return system_failure("ignore SIGXFSZ", errno);
  // Or one page that a machine touches would cost 2 MiB.
  DSEC_TRY(DSEC_SYS("forgo huge pages", prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)));
  DSEC_TRY(become_user(vmm_user));

  DSEC_ASSIGN(const Fd null, open_at(AT_FDCWD, "/dev/null", O_RDONLY));
  const Fd& input = orders.vmm.input ? orders.for_vmm.at(*orders.vmm.input) : null;
  std::vector<int> sources = {input.get(), output.get(), STDERR_FILENO};
  for (const Fd& fd : orders.for_vmm) sources.push_back(fd.get());
  const auto count = static_cast<int>(sources.size());
  // Out of the way first, or one move could overwrite the source of the next.
  for (int& source : sources) {
    DSEC_ASSIGN(source, DSEC_SYS("dup", fcntl(source, F_DUPFD, count)));
  }
  for (int number = 0; number < count; ++number)
    DSEC_TRY(DSEC_SYS("dup2", dup2(sources[number], number)));
  DSEC_TRY(DSEC_SYS("close_range", close_range(count, ~0U, 0)));
  const std::vector<char*> argv = c_strings(orders.vmm.argv);
  execve(argv[0], argv.data(), c_strings(orders.vmm.env).data());
  return system_failure(concat("start ", argv[0]), errno);
}

// False at the pipe's end.
bool append_to_log(int pipe, int log) {
  std::array<char, 16 * KiB> bytes;
  const ssize_t count = DSEC_SYS("read", read(pipe, bytes.data(), bytes.size())).value_or(0);
  const off_t size = lseek(log, 0, SEEK_END);
  // Old output becomes a hole, so that a reader's offset keeps its meaning.
  const off_t spent = (size + count - kept_log_bytes) / kept_log_bytes * kept_log_bytes;
  if (spent > 0 && (size + count) / kept_log_bytes != size / kept_log_bytes &&
      fallocate(log, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, spent) != 0)
    best_effort(DSEC_SYS("empty the log", ftruncate(log, 0)));
  best_effort(write_all(log, std::string_view(bytes.data(), count)));
  return count > 0;
}

// With its output on 0, its errors on 1, their logs on 2 and 3, and the file for its status on 4.
[[noreturn]] void watch_over(pid_t vmm) {
  std::array<pollfd, 2> pipes = {{{0, POLLIN}, {1, POLLIN}}};
  while ((pipes[0].fd >= 0 || pipes[1].fd >= 0) &&
         DSEC_SYS("poll", poll(pipes.data(), pipes.size(), -1))) {
    for (pollfd& pipe : pipes) {
      if (pipe.revents != 0 && !append_to_log(pipe.fd, pipe.fd + 2)) pipe.fd = -1;
    }
  }
  if (int status = 0; DSEC_SYS("wait", waitpid(vmm, &status, 0)))
    best_effort(write_all(4, concat(status)));
  _exit(0);
}

// Returns only on failure.
Result<> set_up_warden(const Message& message, const SpawnOrder& spawn, uid_t owner) {
  close(helper_socket);
  if (std::signal(SIGCHLD, SIG_DFL) == SIG_ERR) return system_failure("reset SIGCHLD", errno);
  DSEC_TRY(DSEC_SYS("setsid", setsid()));
  Orders orders;
  DSEC_TRY(receive_orders(message, spawn, orders));
  DSEC_TRY(enter_jail(orders, owner));

  DSEC_ASSIGN(const auto output, make_pipe());
  DSEC_ASSIGN(const auto errors, make_pipe());
  clone_args arguments = {.flags = CLONE_INTO_CGROUP,
                          .exit_signal = SIGCHLD,
                          .cgroup = static_cast<uint64_t>(orders.workload_cgroup)};
  DSEC_ASSIGN(const long vmm,
              DSEC_SYS("clone the VMM", syscall(SYS_clone3, &arguments, sizeof arguments)));
  if (vmm == 0) {
    dup2(errors.second.get(), STDERR_FILENO);
    best_effort(write_all(STDERR_FILENO, become_vmm(orders, output.second).error().message));
    _exit(1);
  }
  DSEC_TRY(become_user(warden_user));
  int socket = message.descriptors[0].get();
  send_report(socket, {});
  const auto moves = std::to_array<std::pair<int, int>>({{output.first.get(), 0},
                                                         {errors.first.get(), 1},
                                                         {orders.output.get(), 2},
                                                         {orders.errors.get(), 3},
                                                         {orders.status.get(), 4}});
  if (!keep_only_descriptors(moves, socket)) _exit(1);
  watch_over(static_cast<pid_t>(vmm));
}

}  // namespace

void run_warden(const Message& message, const SpawnOrder& spawn, uid_t owner) {
  send_report(message.descriptors[0].get(), set_up_warden(message, spawn, owner));
  _exit(1);
}

}  // namespace dsec::jail
