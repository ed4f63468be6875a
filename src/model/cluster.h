#pragma once

#include "model/access.h"
#include "model/job.h"
#include "model/node.h"

namespace dsec {

inline constexpr const char* default_pool = "default";

enum class NodeState : uint8_t { ready, unreachable, lost };
constexpr auto names_of(NodeState /*tag*/) {
  return std::to_array<std::string_view>({"ready", "unreachable", "lost"});
}

// Its counts are from when it last answered.
struct NodeInfo {
  std::string id;
  std::string name;
  std::string url;
  std::string pool = default_pool;
  bool burst = false;
  StringMap labels;
  NodeState state = NodeState::ready;
  bool cordoned = false;
  std::string version;
  int64_t sandboxes = 0;
  int64_t queued = 0;
  int64_t capacity = 0;
  int64_t memory_bytes = 0;
  int64_t available_bytes = 0;
  int64_t gpus = 0;
  std::vector<std::string> backends;
  std::optional<std::string> short_of;

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("name", self.name);
    visit("url", self.url);
    visit("pool", self.pool);
    visit("burst", self.burst);
    visit("labels", self.labels);
    visit("state", self.state);
    visit("cordoned", self.cordoned);
    visit("version", self.version);
    visit("sandboxes", self.sandboxes);
    visit("queued", self.queued);
    visit("capacity", self.capacity);
    visit("memory_bytes", self.memory_bytes);
    visit("available_bytes", self.available_bytes);
    visit("gpus", self.gpus);
    visit("backends", self.backends);
    visit("short_of", self.short_of);
  }
};

enum class NodeAction : uint8_t { cordon, uncordon, evict, remove };
constexpr auto names_of(NodeAction /*tag*/) {
  return std::to_array<std::string_view>({"cordon", "uncordon", "evict", "remove"});
}

// What a node has, and what runs on it.
struct NodeLoad {
  NodeStatus status;
  std::vector<std::string> backends;
  int64_t gpus = 0;
  int64_t cores = 1;
  Usages usages;  // of each project's own sandboxes, without those that are being made

  static void fields(auto& self, auto&& visit) {
    visit("status", self.status);
    visit("backends", self.backends);
    visit("gpus", self.gpus);
    visit("cores", self.cores);
    visit("usages", self.usages);
  }
};

void take_load(NodeInfo& info, const NodeLoad& load);

// Each node has a job's lease for itself. Of two, the later holds.
struct StampedLease {
  LeaseRequest terms;
  double taken_at = 0;  // Unix seconds
  bool yields = false;  // it is a copy, and does not replace a later one

  static void fields(auto& self, auto&& visit) {
    visit("terms", self.terms);
    visit("taken_at", self.taken_at);
    visit("yields", self.yields);
  }
};

// Results whose cursor is the Unix microsecond at which they ended, which orders those of all
// nodes.
struct StampedResults {
  std::vector<RolloutResult> items;
  int64_t through = 0;  // the node has no others up to this, and will have none

  static void fields(auto& self, auto&& visit) {
    visit("items", self.items);
    visit("through", self.through);
  }
};

}  // namespace dsec
