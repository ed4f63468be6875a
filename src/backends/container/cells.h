#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "backends/backend.h"
#include "backends/container/container_backend.h"
#include "backends/container/core_scheduling.h"
#include "backends/container/guest_sockets.h"
#include "backends/container/recipe.h"
#include "backends/container/soft_disk_limits.h"
#include "base/defer.h"
#include "egress/gateway.h"
#include "jail/freezer.h"
#include "jail/overlay.h"
#include "jail/scratch_disks.h"
#include "jail/spawner.h"

namespace dsec::backends {

class ChangeReader;

// All of a container that is the same for every image. Nothing untrusted has run in it.
struct PreparedCell {
  std::string name;
  int64_t disk_mb = 0;
  jail::WaitingCell process;
};

// Makes and removes cells: a container's cgroups, namespaces, socket and disk, under one name. A
// cell holds one sandbox, once. Every call blocks, and may come from any thread.
class Cells {
 public:
  static Result<std::unique_ptr<Cells>> open(const ContainerOptions& options);
  static Result<> destroy_all(const std::string& state_dir);

  Cells(const ContainerOptions& options, jail::Programs programs, jail::CgroupTree cgroups,
        jail::Keeper keeper, GuestSockets sockets, Fd state_dir);

  // Mounts the layers.
  Result<Recipe> recipe_for(const Launch& launch);

  // Each of these three leaves nothing of the cell if it fails.
  Result<PreparedCell> prepare(int64_t disk_mb);
  Result<> launch(const PreparedCell& cell, const Recipe& recipe);
  // Adds what a recipe leaves out.
  Result<> equip(const std::string& cell, const Launch& launch);

  // A pidfd.
  Result<Fd> open_guest(const std::string& cell) const;

  // As in Backend.
  Result<bool> snapshot(const std::string& cell, const SnapshotJob& job, layers::erofs::Tree& tree,
                        layers::erofs::DataSink& data);
  Result<> pause(const std::string& cell, const std::function<Result<>()>& may_go_on) const;
  Result<> thaw(const std::string& cell) const;
  Result<PauseResult> reclaim(const std::string& cell, const std::function<bool()>& is_wanted);
  Result<> prefetch(const std::string& cell, const std::function<bool()>& is_wanted) const;

  LimitsHit limits_hit(const std::string& cell) const;
  std::optional<Demise> demise(const std::string& cell) const;
  Result<SandboxUsage> usage(const std::string& cell, bool in_full) const;
  Result<HostResources> host_resources() const;

  // For a cell that an earlier server launched: later ones go on sharing its mounts, and its disk
  // is watched again.
  void adopt(const std::string& cell);

  Result<> halt(const std::string& cell);
  Result<> remove(const std::string& cell);

  // Every cell of which any part exists.
  Result<std::set<std::string>> list() const;

  const GuestSockets& sockets() const { return sockets_; }
  JailParts jail() { return {cgroups_, keeper_, spawners_, layers_, disks_}; }
  egress::Gateway& gateway() { return *gateway_; }
  Result<> trim_layers() { return layers_.trim(); }

 private:
  Result<> open_gateway(const ContainerOptions& options);
  // What `open` gives for the pid of its guest.
  Result<Fd> open_of_guest(const std::string& cell, Result<Fd> (*open)(pid_t guest)) const;
  Result<> make_disk(const std::string& cell, int64_t size_mb);
  Result<> fit_disk(const PreparedCell& cell, int64_t size_mb);
  Result<jail::LowerLayers> mount_layers(const RootLayers& layers);
  Result<> read_disk(const std::string& cell, const SnapshotJob& job, ChangeReader& reader);
  Result<> freeze(const std::string& cell, jail::Freezer& freezer,
                  const std::function<Result<>()>& may_go_on) const;
  Result<> while_frozen(const std::string& cell, const SnapshotJob& job,
                        const std::function<Result<>()>& work) const;
  Result<> flush_disk(const std::string& cell, const std::function<bool()>& is_wanted);
  // For as long as the result lives.
  Defer<std::function<void()>> hold_off_halt(const std::string& cell);

  jail::Programs programs_;
  jail::CgroupTree cgroups_;
  jail::Keeper keeper_;
  GuestSockets sockets_;
  jail::LoopDevices loops_;
  jail::ScratchDisks disks_;
  jail::DirectoryDisks directories_;
  SoftDiskLimits soft_limits_;
  jail::LayerMounts layers_;
  jail::Spawners spawners_;
  std::unique_ptr<egress::Gateway> gateway_;
  CoreClass favoured_;
  bool merges_pages_;
  bool has_directory_disks_;

  std::mutex mutex_;
  std::map<std::string, jail::LowerLayers> layers_in_use_;
  std::multiset<std::string> being_read_;
  std::condition_variable read_ended_;
};

}  // namespace dsec::backends
