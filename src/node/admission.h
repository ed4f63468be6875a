#pragma once

#include <list>
#include <mutex>

#include "async/event.h"

namespace dsec::node {

// Holds the node to its capacity. Requests past it wait their turn, in a queue of bounded length.
class Admission {
 public:
  struct Usage {
    int64_t admitted;
    int64_t queued;
    int64_t capacity;
  };

  Admission(int64_t capacity, size_t longest_queue)
      : capacity_(capacity), longest_queue_(longest_queue) {}

  // Gets all of `count` places, or fails as overloaded. Setting `wake` ends the wait early.
  Task<Result<>> acquire(int64_t count, Deadline deadline, Event wake);

  // For a sandbox that exists already.
  void take_over();
  void release(int64_t count);
  Usage usage() const;

 private:
  struct Waiter {
    int64_t count;
    Event wake;
    bool granted = false;
  };

  void grant_in_order();

  int64_t capacity_;
  size_t longest_queue_;
  mutable std::mutex mutex_;
  int64_t admitted_ = 0;
  std::list<std::shared_ptr<Waiter>> queue_;
};

}  // namespace dsec::node
