#include "jail/helper/cell.h"

#include <sys/epoll.h>
#include <sys/prctl.h>

#include <array>
#include <charconv>
#include <csignal>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "guest/serve.h"
#include "jail/helper/namespaces.h"
#include "jail/helper/numa.h"
#include "jail/helper/oom_score.h"
#include "jail/helper/protected_paths.h"
#include "jail/helper/roles.h"
#include "jail/helper/system_mounts.h"
#include "wire/codec.h"
#include "wire/inherited.h"

namespace dsec::jail {
namespace {

namespace inherited = wire::inherited;

#if defined(__SANITIZE_ADDRESS__)
constexpr bool can_execute_again = false;  // it needs libraries, and the spawner's root has none
#else
constexpr bool can_execute_again = true;
#endif

constexpr int set_memory_merge = 67;  // PR_SET_MEMORY_MERGE, which Debian 12's headers lack
constexpr int cell_socket = inherited::end;
constexpr std::string_view owner_prefix = "OWNER=";

// Gives the guest's descriptors their numbers. The socket holds the places of those still to come.
Result<> arrange_descriptors(const Message& order, std::span<const int64_t> numbers, int& program) {
  if (order.descriptors.size() != 2 + numbers.size())
    return system_failure("receive descriptors", EMFILE);
  const int socket = order.descriptors[0].get();
  std::array<std::pair<int, int>, inherited::end + 1> moves;
  size_t count = 0;
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, inherited::covered_dir,
                           inherited::devpts, inherited::epoll, cell_socket}) {
    moves.at(count++) = {socket, number};
  }
  for (size_t index = 0; index < numbers.size(); ++index)
    moves.at(count++) = {order.descriptors[2 + index].get(), static_cast<int>(numbers[index])};
  return keep_only_descriptors(std::span(moves).first(count), program, true);
}

Result<> give_number(const Fd& fd, int number) {
  DSEC_TRY(DSEC_SYS("dup2", dup2(fd.get(), number)));
  return {};
}

Result<> make_dev_and_meminfo() {
  DSEC_ASSIGN(const DevHandles dev, mount_dev());
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    DSEC_TRY(give_number(dev.null, number));
  DSEC_TRY(give_number(dev.covered_dir, inherited::covered_dir));
  DSEC_TRY(give_number(dev.devpts, inherited::devpts));
  return show_own_meminfo(dev.covered_dir);
}

Result<> show_fewer_cpus(size_t count) {
  DSEC_ASSIGN(const CpuViews views, CpuViews::read_beyond(count));
  DSEC_ASSIGN(const Fd covered_dir, DSEC_SYS_FD("dup", dup(inherited::covered_dir)));
  return show_cpu_count(views, count, covered_dir);
}

Result<> set_up(uid_t owner) {
  if (std::signal(SIGCHLD, SIG_DFL) == SIG_ERR) return system_failure("reset SIGCHLD", errno);
  DSEC_TRY(DSEC_SYS("setsid", setsid()));

  // All that is the same for every sandbox, and can be done before one is asked for.
  DSEC_TRY(mount_proc());
  DSEC_ASSIGN(const Fd user_namespace, make_namespaces(owner));
  send_report(cell_socket, {});
  DSEC_ASSIGN(const Fd sysctls, open_dir(AT_FDCWD, "/proc/sys"));
  DSEC_TRY(make_dev_and_meminfo());
  DSEC_TRY(restrict_proc());
  DSEC_TRY(offer_self_to_oom_killer());
  DSEC_ASSIGN(const Fd epoll, DSEC_SYS_FD("epoll_create", epoll_create1(EPOLL_CLOEXEC)));
  DSEC_TRY(give_number(epoll, inherited::epoll));
  const long host_cpus = sysconf(_SC_NPROCESSORS_ONLN);
  const NumaNodes nodes = NumaNodes::read();
  send_report(cell_socket, {});

  DSEC_ASSIGN(const Message message, receive_message(cell_socket));
  DSEC_ASSIGN(const auto launch, wire::decode<LaunchOrder>(message.bytes));
  if (message.descriptors.size() != 1) return system_failure("receive the root", EMFILE);
  DSEC_TRY(resize_shm(launch.shm_size_mb));
  if (launch.cpu_count < host_cpus) DSEC_TRY(show_fewer_cpus(launch.cpu_count));
  nodes.confine(owner, launch.cpu_count);
  if (launch.merges_pages)
    DSEC_TRY(DSEC_SYS("let KSM merge its pages", prctl(set_memory_merge, 1, 0, 0, 0)));
  DSEC_TRY(enter_root(message.descriptors[0]));
  DSEC_TRY(protect_paths(message.descriptors[0], launch.protected_paths));
  return become_sandbox_root(user_namespace, sysctls);
}

[[noreturn]] void fail(int socket, const Result<>& failure) {
  send_report(socket, failure);
  _exit(1);
}

[[noreturn]] void run_cell(uid_t owner) {
  if (const Result<> ready = set_up(owner); !ready) fail(cell_socket, ready);
  // The end of its socket tells the server that it is the guest.
  if (close_range(cell_socket, ~0U, 0) != 0) fail(cell_socket, system_failure("close", errno));
  _exit(guest::serve(false) ? 0 : 1);
}

}  // namespace

void begin_cell(const Message& order, std::span<const int64_t> numbers, uid_t owner) {
  int program = own_program;
  if (const Result<> arranged = arrange_descriptors(order, numbers, program); !arranged)
    fail(order.descriptors[0].get(), arranged);
  if (!can_execute_again) run_cell(owner);
  // On the stack, since what is allocated here would stay in the spawner for good.
  std::array<char, 32> name{};
  std::array<char, 32> variable{};
  cell_name.copy(name.data(), name.size() - 1);
  const size_t start = owner_prefix.copy(variable.data(), owner_prefix.size());
  std::to_chars(&variable.at(start), &variable.back(), owner);
  const std::array<char*, 2> argv = {name.data(), nullptr};
  const std::array<char*, 2> environment = {variable.data(), nullptr};
  execveat(program, "", argv.data(), environment.data(), AT_EMPTY_PATH);
  fail(cell_socket, system_failure("start a cell", errno));
}

void resume_cell() {
  const std::string_view variable = environ[0] != nullptr ? environ[0] : "";
  const std::optional<uid_t> owner =
      parse_number<uid_t>(variable.substr(std::min(owner_prefix.size(), variable.size())));
  if (!owner) fail(cell_socket, platform_fault("a cell has no owner"));
  run_cell(*owner);
}

}  // namespace dsec::jail
