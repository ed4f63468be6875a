#pragma once

#include "cluster/watcher.h"

namespace dsec::cluster {

// One call's part of its project's quota. What has not become a sandbox is given back at the end.
class Reservation {
 public:
  Reservation(Fleet& fleet, Watcher& watcher, const std::string& project, const SandboxSpec& spec)
      : fleet_(fleet), watcher_(watcher), project_(project), spec_(spec) {}
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  // Also waits for the project's turn.
  Task<Result<>> take(int64_t count, Deadline deadline);
  // So many of those that it holds have been made there.
  void settle(const Peer& node, int64_t count);

 private:
  Fleet& fleet_;
  Watcher& watcher_;
  const std::string& project_;
  const SandboxSpec& spec_;
  int64_t held_ = 0;
};

}  // namespace dsec::cluster
