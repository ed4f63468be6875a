#pragma once

#include "model/fields.h"

namespace dsec {

struct NodeStatus {
  std::string version;
  std::string node;
  int64_t sandboxes = 0;  // admitted and not yet cleaned up
  int64_t queued = 0;
  int64_t capacity = 0;
  int64_t memory_bytes = 0;  // of the host, or of the cgroup that limits the sandboxes together
  int64_t available_bytes = 0;
  std::optional<std::string> short_of;  // why it admits nothing now, below its capacity

  static void fields(auto& self, auto&& visit) {
    visit("version", self.version);
    visit("node", self.node);
    visit("sandboxes", self.sandboxes);
    visit("queued", self.queued);
    visit("capacity", self.capacity);
    visit("memory_bytes", self.memory_bytes);
    visit("available_bytes", self.available_bytes);
    visit("short_of", self.short_of);
  }
};

}  // namespace dsec
