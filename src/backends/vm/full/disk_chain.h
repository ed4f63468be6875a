#pragma once

#include "backends/snapshot_job.h"
#include "base/fd.h"

namespace dsec::backends {

// The qcow2 files of a disk image, where they lie in its layers' data.
struct DiskChain {
  struct Part {
    Fd data;
    uint64_t offset = 0;
    uint64_t size = 0;
  };
  std::vector<Part> parts;  // lowest first
  uint64_t disk_size = 0;

  // Blocking. It reads each file's header.
  static Result<DiskChain> open(const RootLayers& layers);
  // For one more part.
  Result<> check_has_room() const;
};

}  // namespace dsec::backends
