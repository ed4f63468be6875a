#pragma once

#include <atomic>
#include <mutex>

#include "api/e2b/call.h"

namespace dsec::api::e2b {

// Finds the sandbox of a request that names no project: a signed URL, or a public port. It searches
// the last listing of all projects, and lists again when that fails. Since anyone can cause that,
// the searches share one listing at a time, and listings are spaced by their cost.
class Finder {
 public:
  struct Entry {
    std::string id;
    std::string envd_token;  // as its creator was given it
    bool has_public_ports = false;
  };
  using Test = std::function<bool(const Entry&)>;

  // A costly test runs off the loop, for a few searches at a time.
  enum class Cost : uint8_t { slight, high };
  Task<Result<std::optional<Entry>>> find(const Door& door, const Test& is_wanted, Cost cost);

 private:
  struct Census {
    Clock::time_point begun_at;
    std::vector<Entry> entries;
    Result<> completeness;
  };
  using CensusPtr = std::shared_ptr<const Census>;

  Task<CensusPtr> census_since(const Door& door, Clock::time_point earliest);

  std::atomic<int> costly_searches_ = 0;
  std::mutex mutex_;
  CensusPtr last_ = std::make_shared<Census>();
  std::optional<Event> under_way_;
  Deadline next_allowed_;
};

}  // namespace dsec::api::e2b
