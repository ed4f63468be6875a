#pragma once

#include "model/fields.h"

namespace dsec {

struct NodeStatus {
  std::string version;
  std::string node;
  int64_t sandboxes = 0;  // admitted and not yet cleaned up
  int64_t queued = 0;
  int64_t capacity = 0;

  static void fields(auto& self, auto&& visit) {
    visit("version", self.version);
    visit("node", self.node);
    visit("sandboxes", self.sandboxes);
    visit("queued", self.queued);
    visit("capacity", self.capacity);
  }
};

}  // namespace dsec
