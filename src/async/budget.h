#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "async/event.h"

namespace dsec {

// An amount that tasks share, each in its turn. Safe from any thread. It outlives its shares.
class Budget {
 public:
  // Its amount goes back when it is destroyed.
  class Share {
   public:
    Share(Budget& budget, size_t amount) : budget_(budget), amount_(amount) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    void shrink_to(size_t amount);

   private:
    friend Budget;

    Budget& budget_;
    size_t amount_;
    Event granted_;
  };

  explicit Budget(size_t total) : total_(total), free_(total) {}

  // Null if the deadline came first. An amount beyond the total counts as all of it.
  Task<std::unique_ptr<Share>> take(size_t amount, Deadline deadline);

 private:
  // Needs `mutex_`.
  void grant_what_fits();

  const size_t total_;
  std::mutex mutex_;
  size_t free_;
  std::list<Share*> waiting_;
};

}  // namespace dsec
