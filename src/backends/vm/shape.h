#pragma once

#include "backends/vm/settings.h"
#include "base/result.h"
#include "model/sandbox.h"

namespace dsec::backends {

// With its layers, all that a machine's hardware follows from. Saved state loads only into the
// same.
struct Shape {
  std::string bundle;  // the folder itself, which no link leads to
  Accelerator accelerator = Accelerator::tcg;
  LayerDevice layer_device = LayerDevice::pmem;
  int64_t memory_mb = 0;
  int64_t cpus = 1;
  int64_t disk_mb = 0;
  bool reports_free_pages = false;
  std::optional<FullVmSpec> pc;  // of a full VM

  static void fields(auto& self, auto&& visit) {
    visit("bundle", self.bundle);
    visit("accelerator", self.accelerator);
    visit("layer_device", self.layer_device);
    visit("memory_mb", self.memory_mb);
    visit("cpus", self.cpus);
    visit("disk_mb", self.disk_mb);
    visit("reports_free_pages", self.reports_free_pages);
    visit("pc", self.pc);
  }
};

// As far as the host decides it. Blocking. Fails if the host cannot run machines.
Result<Shape> shape_of_host(const VmSettings& settings);

// Makes room for `spec`. A microVM gets more, for a kernel that keeps track of that and of the
// layers' pages.
void fit_shape(Shape& shape, const SandboxSpec& spec, int64_t layer_bytes);

}  // namespace dsec::backends
