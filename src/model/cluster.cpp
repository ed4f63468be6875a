#include "model/cluster.h"

namespace dsec {

void take_load(NodeInfo& info, const NodeLoad& load) {
  const NodeStatus& status = load.status;
  info.state = NodeState::ready;
  info.version = status.version;
  info.sandboxes = status.sandboxes;
  info.queued = status.queued;
  info.capacity = status.capacity;
  info.memory_bytes = status.memory_bytes;
  info.available_bytes = status.available_bytes;
  info.short_of = status.short_of;
  info.gpus = load.gpus;
  info.backends = load.backends;
}

}  // namespace dsec
