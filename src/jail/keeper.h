#pragma once

#include <functional>

#include "base/fd.h"
#include "jail/helper_process.h"

namespace dsec::jail {

// The process that outlives the server, and holds the mount namespace with the layers and disks.
// Nothing is mounted on the host, and ending the keeper unmounts all of it.
//
//   /layers/0     what every sandbox has on top of its image: mount points, hosts and hostname
//   /layers/N     a layer, under a name short enough that hundreds fit in overlayfs's options
//   /index/KEY    a link that says which N has the layer with that key
//   /disks/CELL   a scratch disk
//   /networks/CELL  a machine's network namespace
class Keeper {
 public:
  // Finds the running keeper or starts one.
  static Result<Keeper> open(const Programs& programs, const CgroupTree& cgroups);

  // Runs `work` with this thread, and no other, in the keeper's namespace. It starts in /layers.
  Result<> visit(const std::function<Result<>()>& work) const;

  // The same in the mount and IPC namespaces of another process, at their root.
  Result<> visit_process(const Fd& pidfd, const std::function<Result<>()>& work) const;

  // Has the sandboxes' id map.
  int user_namespace() const { return user_namespace_.get(); }

 private:
  void return_to_host() const;

  Fd mount_namespace_;
  Fd user_namespace_;
  Fd host_namespace_;
  Fd host_ipc_;
  Fd host_root_;
  Fd host_cwd_;
};

}  // namespace dsec::jail
