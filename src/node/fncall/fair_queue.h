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
// So half of the places, and half of the memory, are only for programs that have none yet.
class FairQueue {
 public:
  struct Limits {
    // Of the running steps together. One alone may pass them.
    size_t places = 1;
    int64_t memory_mb = 0;
  };
  struct Ticket {
    std::string project;
    size_t program = 0;  // a hash of it
    int64_t memory_mb = 0;
    size_t places = 1;
    bool goes_first =
        false;  // in its project, since it holds much of the server's memory meanwhile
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
  size_t places_ = 0;
  int64_t memory_mb_ = 0;
  uint64_t arrivals_ = 0;
};

}  // namespace dsec::node
