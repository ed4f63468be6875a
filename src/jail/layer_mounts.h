#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/units.h"
#include "jail/keeper.h"
#include "jail/loop_devices.h"

namespace dsec::jail {

struct LayerFiles {
  std::string key;  // the same for files that can share a mount
  std::string metadata_path;
  std::string data_path;  // may be empty
  std::string witness;    // a file whose removal says that the mount is of no more use
  bool is_lazy = false;   // what the kernel reads ahead would have to be fetched
};

struct MountedLayer {
  std::string name;  // under /layers
  std::string witness;
};

// Layers as id-mapped EROFS mounts, one for all the sandboxes that use it, so that they share
// pages.
class LayerMounts {
 public:
  using Held = std::shared_ptr<const MountedLayer>;

  LayerMounts(const Keeper& keeper, LoopDevices& loops) : keeper_(keeper), loops_(loops) {}

  // Takes over what an earlier server mounted.
  Result<> recover();
  // Those of them that the root of this process is made of. Call it before the first `trim`.
  std::vector<Held> hold_root_of(pid_t process) const;

  // It stays mounted at least while the result is held.
  Result<Held> hold(const LayerFiles& layer);

  // Unmounts unheld layers whose witness is gone, and the least recently used beyond a few hundred.
  Result<> trim();

 private:
  struct Slot {
    std::mutex mutex;  // held while mounting, so that other layers need not wait
    Held mounted;
    Clock::time_point last_used;
  };

  Result<Fd> mount_erofs(const LayerFiles& layer);
  Result<std::vector<std::string>> retire_unwanted();

  const Keeper& keeper_;
  LoopDevices& loops_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Slot>> slots_;
  std::set<std::string> names_;
  std::map<std::string, std::weak_ptr<const MountedLayer>, std::less<>> recovered_;  // by name
};

}  // namespace dsec::jail
