#pragma once

#include <mutex>

#include "jail/channel.h"
#include "jail/helper_process.h"

namespace dsec::jail {

// The first process of a sandbox, with all that does not depend on the image in place. It exits if
// this is dropped before `launch`.
class WaitingCell {
 public:
  explicit WaitingCell(Fd socket) : socket_(std::move(socket)) {}

  // In this order.
  Result<> await_namespaces() const;
  Result<> await_ready() const;

  // Gives it its root, and returns at once.
  Result<> launch(const Fd& root_mount, const LaunchOrder& order) const;

  // Until it has become the guest, which runs nothing unasked.
  Result<> await_guest() const;

 private:
  Fd socket_;
};

// Single-threaded processes, in a near-empty mount namespace and under the seccomp filter, that
// clone cells: the server has threads and many mounts, and would be slow and unsafe to fork.
class Spawners {
 public:
  Spawners(const Programs& programs, const CgroupTree& cgroups, size_t count)
      : programs_(programs), cgroups_(cgroups), count_(count) {}

  // Replaces any that are running.
  Result<> start();

  // Returns at once; the cell sets itself up meanwhile.
  Result<WaitingCell> spawn(const CgroupTree::CellCgroups& cgroups, const Fd& listener);

  // The same for a slot of FnCall. Gives the socket to it.
  Result<Fd> spawn_slot(const CgroupTree::CellCgroups& cgroups, int64_t cpu_count);

  // The same for the warden of a virtual machine.
  Result<Fd> spawn_warden(const CgroupTree::CellCgroups& cgroups);

 private:
  Result<Fd> send(SpawnOrder order, std::vector<int> descriptors,
                  const CgroupTree::CellCgroups& cgroups);

  const Programs& programs_;
  const CgroupTree& cgroups_;
  size_t count_;
  std::mutex mutex_;
  std::vector<std::pair<pid_t, Fd>> running_;
  size_t turn_ = 0;
};

}  // namespace dsec::jail
