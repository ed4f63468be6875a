#pragma once

#include <cstdint>

// The operator's choices. docs/trajectories.md and docs/density.md say what each means.
namespace dsec::node {

struct RetentionSettings {
  int64_t trajectory_limit_mb = 256;
  int64_t trajectory_store_mb = 16384;
  int64_t trajectory_hours = 24;
};

struct DensitySettings {
  int64_t memory_reserve_percent = 10;
  double memory_overcommit = 0;      // 0: only real use counts
  double idle_reclaim_seconds = 30;  // 0: never
};

}  // namespace dsec::node
