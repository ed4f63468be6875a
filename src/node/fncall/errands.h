#pragma once

#include <deque>
#include <set>

#include "node/fncall/executor.h"

namespace dsec::node {

// The requests that are being served. Only a new one is ever refused, so no work is thrown away.
// Safe from any thread.
class Errands {
 public:
  using Enrolment = std::shared_ptr<void>;

  Errands(size_t most, uint64_t most_bytes) : most_(most), most_bytes_(most_bytes) {}

  // It counts, and can be cancelled by `id`, for as long as the result lives.
  Result<Enrolment> enrol(Errand& errand, const std::optional<std::string>& id, uint64_t bytes);

  void cancel(const Caller& caller, const std::string& id);
  bool any_has_a_deadline() const;

 private:
  struct Holding {
    size_t calls = 0;
    uint64_t bytes = 0;
  };

  size_t most_;
  uint64_t most_bytes_;
  mutable std::mutex mutex_;
  std::multimap<std::string, Errand*> open_;  // by their ids, or under "" if they have none
  uint64_t bytes_ = 0;
  std::map<std::string, Holding> by_tenant_;
  std::set<std::string> cancelled_early_;
  std::deque<std::string> early_order_;
};

}  // namespace dsec::node
