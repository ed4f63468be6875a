#pragma once

#include "backends/snapshot_job.h"
#include "backends/vm/shape.h"
#include "base/fd.h"
#include "wire/machine.h"

namespace dsec::backends {

// The files of a machine's layers, one after another. The same layers always lie the same way.
struct LayerMap {
  struct Part {
    Fd file;
    wire::Extent extent;
  };

  std::vector<Part> parts;
  int64_t size = 0;  // with the padding that a memory device needs
  wire::MachineLayer system;
  std::vector<wire::MachineLayer> images;
  std::vector<wire::MachineLayer> snapshots;

  // Blocking.
  static Result<LayerMap> open(const Shape& shape, const RootLayers& layers);
};

}  // namespace dsec::backends
