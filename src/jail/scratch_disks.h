#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "jail/disk_template.h"
#include "jail/keeper.h"
#include "jail/loop_devices.h"

namespace dsec::jail {

// Writable layers: each an ext4 of its own in a sparse file, so that its limit is hard. The file
// has no name, and goes when the disk is unmounted.
class ScratchDisks {
 public:
  // The files go on the file system of `dir`.
  ScratchDisks(const Keeper& keeper, LoopDevices& loops, Fd dir)
      : keeper_(keeper), loops_(loops), dir_(std::move(dir)) {}

  // Where a cell's `upper` and `work` are in the keeper's namespace.
  static std::string overlay_dir(const std::string& cell);

  Result<> make(const std::string& cell, uint64_t size_bytes);

  // Succeeds for a disk that is partly made, or gone.
  Result<> remove(const std::string& cell);
  Result<std::vector<std::string>> list_cells() const;

  // Other disks pass the check, since a sandbox can make ext4 complain by itself.
  void suspect_of_lost_writes(const std::vector<std::string>& cells);
  // For after a read of the disk, since writes can be lost during one.
  Result<> check_has_lost_nothing(const std::string& cell);

 private:
  Result<std::shared_ptr<const DiskTemplate>> template_for(uint64_t size_bytes);

  const Keeper& keeper_;
  LoopDevices& loops_;
  Fd dir_;
  std::mutex suspects_mutex_;
  std::set<std::string> suspects_;
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<const DiskTemplate>> templates_;
};

}  // namespace dsec::jail
