#pragma once

#include <string>
#include <string_view>

#include "guest/poller.h"

namespace dsec::guest {

// /proc/meminfo for a machine of `total_bytes`, from a cgroup's memory.stat of either version. Its
// length never changes, so it can be overwritten while it is read.
std::string meminfo_for(uint64_t total_bytes, std::string_view memory_stat);

// Keeps the sandbox's /proc/meminfo up to date while commands run. It costs an idle one nothing.
class MemoryView {
 public:
  MemoryView(Poller& poller, std::function<bool()> is_busy)
      : timer_(poller), is_busy_(std::move(is_busy)) {}

  void set_limit(uint64_t bytes);
  void before_command();

 private:
  void show(std::string_view memory_stat);
  void refresh();
  void keep_refreshing();

  Timer timer_;
  std::function<bool()> is_busy_;
  uint64_t total_bytes_ = 0;
  Clock::time_point shown_at_;
  bool is_refreshing_ = false;
};

}  // namespace dsec::guest
