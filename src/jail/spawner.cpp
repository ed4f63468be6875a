#include "jail/spawner.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "base/descriptors.h"
#include "base/log.h"
#include "base/syscall.h"
#include "wire/codec.h"
#include "wire/inherited.h"

namespace dsec::jail {

Result<> WaitingCell::await_namespaces() const { return await_report(socket_.get()); }

Result<> WaitingCell::await_ready() const { return await_report(socket_.get()); }

Result<> WaitingCell::launch(const Fd& root_mount, const LaunchOrder& order) const {
  const std::array descriptors = {root_mount.get()};
  return send_message(socket_.get(), wire::encode(order), descriptors);
}

Result<> WaitingCell::await_guest() const {
  // It closes its socket then. So would its death, which the first call to the guest then shows.
  Result<> report = await_report(socket_.get());
  return failed_with(report, ECONNRESET) ? Result<>() : report;
}

Result<> Spawners::start() {
  DSEC_TRY(cgroups_.end_processes_in("spawners"));
  for (const auto& [pid, socket] : std::exchange(running_, {})) waitpid(pid, nullptr, WNOHANG);
  while (running_.size() < count_) {
    DSEC_ASSIGN(auto ends, make_socket_pair(SOCK_SEQPACKET));
    DSEC_ASSIGN(const pid_t pid, start_helper(programs_, cgroups_, "spawner", "spawners",
                                              std::move(ends.second), ends.first));
    running_.emplace_back(pid, std::move(ends.first));
  }
  return {};
}

Result<WaitingCell> Spawners::spawn(const CgroupTree::CellCgroups& cgroups, const Fd& listener) {
  DSEC_ASSIGN(Fd socket, send({.numbers = {wire::inherited::listener}}, {listener.get()}, cgroups));
  return WaitingCell(std::move(socket));
}

Result<Fd> Spawners::spawn_slot(const CgroupTree::CellCgroups& cgroups, int64_t cpu_count) {
  return send({.slot_cpu_count = cpu_count}, {}, cgroups);
}

Result<Fd> Spawners::spawn_warden(const CgroupTree::CellCgroups& cgroups) {
  return send({.is_warden = true}, {}, cgroups);
}

Result<Fd> Spawners::send(SpawnOrder order, std::vector<int> descriptors,
                          const CgroupTree::CellCgroups& cgroups) {
  DSEC_ASSIGN(auto ends, make_socket_pair(SOCK_SEQPACKET));
  descriptors.insert(descriptors.begin(), {ends.second.get(), cgroups.guest.get()});
  for (const auto& [number, fd] : cgroups.for_guest) {
    order.numbers.push_back(number);
    descriptors.push_back(fd.get());
  }

  const std::lock_guard lock(mutex_);
  auto try_once = [&]() -> Result<> {
    if (running_.empty()) return system_failure("find a spawner", EPIPE);
    const Fd& socket = running_[turn_++ % running_.size()].second;
    return send_message(socket.get(), wire::encode(order), descriptors);
  };
  Result<> sent = try_once();
  if (failed_with(sent, EPIPE) || failed_with(sent, ECONNRESET)) {
    log_warning("a spawner has died; starting new ones");
    DSEC_TRY(start());
    sent = try_once();
  }
  DSEC_TRY(sent);
  return std::move(ends.first);
}

}  // namespace dsec::jail
