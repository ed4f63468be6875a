#pragma once

#include <deque>

#include "model/stats.h"

namespace dsec::node {

// The last hour of samples, made from the differences between readings. For one thread.
class StatsHistory {
 public:
  explicit StatsHistory(double now) : read_at_(now) {}

  // What has happened since the last reading goes to the sample in which that one was taken.
  void add(const Stats& reading, double now);
  std::vector<Sample> since(int64_t time) const;

 private:
  std::deque<Sample> samples_;
  Activity before_;
  double read_at_;
};

}  // namespace dsec::node
