#pragma once

#include <sys/types.h>

#include <future>

#include "async/worker_pool.h"

namespace dsec::backends {

// A class of processes that share a core's hardware threads only with each other. The kernel marks
// a class with a cookie, which a thread of ours keeps and hands out.
class CoreClass {
 public:
  // Blocking. Children that the process has later are in it too. Does nothing on a host with no
  // core scheduling, or no SMT.
  void add(pid_t pid);

 private:
  WorkerPool keeper_{1};
  std::optional<bool> has_cookie_;  // only that thread uses it
};

}  // namespace dsec::backends
