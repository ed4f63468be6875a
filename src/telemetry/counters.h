#pragma once

#include <array>
#include <atomic>

#include "model/stats.h"

// Any thread may count, and none takes a lock.
namespace dsec::telemetry {

template <class Enum>
class CountsBy {
 public:
  void add(Enum value, int64_t count = 1) {
    counts_.at(static_cast<size_t>(value)).fetch_add(count, std::memory_order_relaxed);
  }

  // With the zeros, so that the first of a kind shows as an increase.
  Counts read() const {
    Counts counts;
    for (size_t index = 0; index < counts_.size(); ++index)
      counts.emplace(name_of(static_cast<Enum>(index)), counts_.at(index).load());
    return counts;
  }

 private:
  std::array<std::atomic<int64_t>, names_of(Enum{}).size()> counts_{};
};

class Timer {
 public:
  void add(double seconds);
  Latencies read() const;

 private:
  std::array<std::atomic<int64_t>, latency_buckets> counts_{};
  std::atomic<int64_t> microseconds_ = 0;
};

}  // namespace dsec::telemetry
