#pragma once

#include "model/fields.h"

namespace dsec {

// Any `count` of the node's GPUs and MIG instances, or else those named in `devices`.
struct GpuRequest {
  int64_t count = 0;
  std::vector<std::string> devices;
  bool shared = false;  // others that share may have them too

  static void fields(auto& self, auto&& visit) {
    visit("count", self.count);
    visit("devices", self.devices);
    visit("shared", self.shared);
  }
};

}  // namespace dsec
