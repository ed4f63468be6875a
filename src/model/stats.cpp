#include "model/stats.h"

#include <algorithm>

namespace dsec {
namespace {

void add_activity(Activity& sum, const Activity& more) {
  for (const auto counts : {&Activity::creates, &Activity::failed_creates, &Activity::ends,
                            &Activity::commands, &Activity::fncalls, &Activity::grades})
    add_counts(sum.*counts, more.*counts);
  sum.faults += more.faults;
  sum.reclaimed_bytes += more.reclaimed_bytes;
  sum.create_latency.add(more.create_latency);
  sum.command_delay.add(more.command_delay);
  sum.fncall_delay.add(more.fncall_delay);
}

}  // namespace

void add_counts(Counts& sum, const Counts& more) {
  for (const auto& [name, count] : more) sum[name] += count;
}

void Latencies::add(const Latencies& more, int64_t times) {
  counts.resize(std::max(counts.size(), more.counts.size()));
  for (size_t bucket = 0; bucket < more.counts.size(); ++bucket)
    counts[bucket] += times * more.counts[bucket];
  while (!counts.empty() && counts.back() == 0) counts.pop_back();
  seconds += static_cast<double>(times) * more.seconds;
}

void MemoryUse::add(const MemoryUse& more) {
  used_bytes += more.used_bytes;
  shared_bytes += more.shared_bytes;
  reclaimed_bytes += more.reclaimed_bytes;
}

void CacheUse::add(const CacheUse& more) {
  for (const auto count :
       {&CacheUse::bytes, &CacheUse::limit_bytes, &CacheUse::layer_hits, &CacheUse::layer_misses,
        &CacheUse::read_hits, &CacheUse::read_misses, &CacheUse::fetched_bytes})
    this->*count += more.*count;
}

void Sample::add(const Sample& more) {
  seconds = std::max(seconds, more.seconds);
  for (const auto count : {&Sample::creates, &Sample::commands, &Sample::fncalls, &Sample::faults,
                           &Sample::sandboxes, &Sample::paused})
    this->*count += more.*count;
  create_latency.add(more.create_latency);
  command_delay.add(more.command_delay);
  memory.add(more.memory);
}

void Stats::add(const Stats& more) {
  add_counts(sandboxes, more.sandboxes);
  add_activity(activity, more.activity);
  memory.add(more.memory);
  cache.add(more.cache);
  for (const Sample& sample : more.history) {
    auto place = std::ranges::lower_bound(history, sample.time, {}, &Sample::time);
    if (place == history.end() || place->time != sample.time)
      place = history.insert(place, {.time = sample.time});
    place->add(sample);
  }
}

}  // namespace dsec
