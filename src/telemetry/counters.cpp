#include "telemetry/counters.h"

#include <cmath>

namespace dsec::telemetry {

void Timer::add(double seconds) {
  // A guest's word on a program's time goes into some of these.
  if (!std::isfinite(seconds) || seconds < 0) seconds = 0;
  size_t bucket = 0;
  while (bucket + 1 < latency_buckets && seconds > latency_bound(bucket)) ++bucket;
  counts_.at(bucket).fetch_add(1, std::memory_order_relaxed);
  microseconds_.fetch_add(std::llround(seconds * 1e6), std::memory_order_relaxed);
}

Latencies Timer::read() const {
  Latencies all;
  all.add({{counts_.begin(), counts_.end()}, static_cast<double>(microseconds_) / 1e6});
  return all;
}

}  // namespace dsec::telemetry
