#include "node/monitoring/stats_history.h"

#include <algorithm>

namespace dsec::node {
namespace {

constexpr size_t most_samples = 3600 / sample_seconds;

int64_t sum_of_counts(const Counts& counts) {
  int64_t sum = 0;
  for (const auto& [name, count] : counts) sum += count;
  return sum;
}

void add_times(Sample& sample, const Activity& activity, int64_t times) {
  sample.creates += times * sum_of_counts(activity.creates);
  sample.commands += times * sum_of_counts(activity.commands);
  sample.fncalls += times * sum_of_counts(activity.fncalls);
  sample.faults += times * activity.faults;
  sample.create_latency.add(activity.create_latency, times);
  sample.command_delay.add(activity.command_delay, times);
}

}  // namespace

void StatsHistory::add(const Stats& reading, double now) {
  const int64_t time = static_cast<int64_t>(read_at_) / sample_seconds * sample_seconds;
  // The clock may have been set back.
  while (!samples_.empty() && samples_.back().time > time) samples_.pop_back();
  if (samples_.empty() || samples_.back().time < time) samples_.push_back({.time = time});
  if (samples_.size() > most_samples) samples_.pop_front();

  Sample& sample = samples_.back();
  sample.seconds += std::max(now - read_at_, 0.0);
  add_times(sample, reading.activity, 1);
  add_times(sample, before_, -1);
  sample.sandboxes = sum_of_counts(reading.sandboxes);
  sample.paused = reading.sandboxes.contains("paused") ? reading.sandboxes.at("paused") : 0;
  sample.memory = reading.memory;
  before_ = reading.activity;
  read_at_ = now;
}

std::vector<Sample> StatsHistory::since(int64_t time) const {
  return {std::ranges::lower_bound(samples_, time, {}, &Sample::time), samples_.end()};
}

}  // namespace dsec::node
