#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "async/task.h"

namespace dsec {

// Event loops, each on a thread of its own.
class Loops {
 public:
  explicit Loops(size_t count);
  Loops(const Loops&) = delete;
  Loops& operator=(const Loops&) = delete;
  ~Loops();

  // Each loop in turn.
  Executor next();

  // Joins the threads. Unfinished tasks are destroyed with this object.
  void stop();

 private:
  struct Loop;
  std::vector<std::unique_ptr<Loop>> loops_;
  std::atomic<size_t> turn_ = 0;
};

}  // namespace dsec
