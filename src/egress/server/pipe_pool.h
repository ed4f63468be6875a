#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "base/fd.h"

namespace dsec::egress {

// Pipes for splice. A connection holds one only while it has bytes in it, and copies if none is
// free: the kernel gives a user 64 MiB of them in all.
class PipePool {
 public:
  using Pipe = std::unique_ptr<std::pair<Fd, Fd>>;
  static constexpr size_t pipe_bytes = 1 << 20;
  static constexpr size_t most_pipes = 48;
  static constexpr size_t most_for_one = 8;

  // Null if none is free, or the sandbox has its share. `held` is its count.
  Pipe take(std::atomic<size_t>& held);
  void give_back(Pipe pipe, bool is_empty, std::atomic<size_t>& held);

 private:
  std::mutex mutex_;
  std::vector<Pipe> idle_;
  size_t count_ = 0;
};

}  // namespace dsec::egress
