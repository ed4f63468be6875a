#pragma once

#include <shared_mutex>
#include <unordered_map>
#include <vector>

#include "node/sandbox.h"

namespace dsec::node {

// The node's sandboxes by id.
class Registry {
 public:
  void add(const SandboxPtr& sandbox);
  void remove(const std::string& id);
  SandboxPtr find(const std::string& id) const;
  std::vector<SandboxPtr> all() const;

 private:
  mutable std::shared_mutex mutex_;
  std::unordered_map<std::string, SandboxPtr> sandboxes_;
};

}  // namespace dsec::node
