#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "async/event.h"

namespace dsec::node {

// Says which step runs next: one of the project that has the fewest running, and there of the
// program that has the fewest, and then the oldest.
//
// A trainer sends one program with each of its cases, and one that loops would fill every place.
// So half of them are only for programs that have none yet.
class FairQueue {
 public:
  struct Limits {
    size_t running = 1;
    size_t waiting = 0;
    int64_t memory_mb = 0;  // of the running steps' limits together; one alone may pass it
  };
  struct Ticket {
    std::string project;
    size_t program = 0;  // a hash of it
    int64_t memory_mb = 0;
  };

  explicit FairQueue(Limits limits) : limits_(limits) {}

  // Fails as overloaded. Each that succeeds must `leave`, from any thread.
  Task<Result<>> enter(const Ticket& ticket, Deadline deadline);
  void leave(const Ticket& ticket);

 private:
  struct Waiter {
    const Ticket& ticket;
    Event admitted;
    uint64_t number;  // by arrival
  };
  struct Project {
    size_t running = 0;
    std::map<size_t, size_t> running_by_program;
    std::list<Waiter> waiters;
  };

  std::list<Waiter>::iterator next_of(Project& project) const;
  void admit_in_order();

  Limits limits_;
  std::mutex mutex_;
  std::map<std::string, Project> projects_;
  size_t running_ = 0;
  size_t waiting_ = 0;
  int64_t memory_mb_ = 0;
  uint64_t arrivals_ = 0;
};

}  // namespace dsec::node
