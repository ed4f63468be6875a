#pragma once

#include <map>
#include <mutex>

#include "backends/backend.h"

namespace dsec::backends {

// Booted machines in which nothing has run, of which the least recently used go.
class Templates {
 public:
  explicit Templates(size_t most) : most_(most) {}

  // Blocking. Of those who want the same one, one makes it and the rest wait.
  Result<Origin> get(const std::string& key, const std::function<Result<Origin>()>& make);

 private:
  struct Slot {
    std::mutex making;
    Origin saved;
    Clock::time_point last_used;
  };

  size_t most_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Slot>> slots_;
};

}  // namespace dsec::backends
