#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/result.h"
#include "layers/local_layer.h"
#include "layers/rewrite/merge.h"

namespace dsec::backends {

// What an instance's root is made of. Each is lowest first.
struct RootLayers {
  std::vector<layers::LocalCopy> images;
  // Of its ancestors. Unlike images, they can replace what the backend adds, such as /etc/hosts.
  std::vector<layers::LocalCopy> snapshots;
};

class Comparison;

// Has a snapshot's layer made by the caller, from how the disk differs from an earlier state.
struct Baseline {
  std::vector<layers::LocalCopy> snapshots;  // that state, over the same images
  // Called once, while the disk stands still. The layer holds what this puts in it, and no more.
  std::function<Result<>(Comparison& disk)> examine;
};

struct SnapshotJob {
  RootLayers layers;           // those that the instance was launched with
  layers::LeaveOut leave_out;  // may be empty
  uint64_t most_bytes = 0;     // of data and metadata
  std::optional<Baseline> baseline;
  bool is_halted = false;  // so there is no pause

  // Asked often. Its failure ends the snapshot, and it must fail before the instance is halted.
  std::function<Result<>()> may_go_on;
  // Around the time for which the instance's processes stand still.
  std::function<Result<>()> before_pause;
  std::function<void()> after_pause;
};

}  // namespace dsec::backends
