#pragma once

#include "model/fields.h"

// What nodes have done, and what they hold. Those of several nodes add up.
namespace dsec {

using Counts = std::map<std::string, int64_t>;
void add_counts(Counts& sum, const Counts& more);

// Each bucket reaches twice as far as the one before, and the last has no bound.
inline constexpr size_t latency_buckets = 21;
constexpr double latency_bound(size_t bucket) {
  return 0.00025 * static_cast<double>(int64_t{1} << bucket);
}

struct Latencies {
  std::vector<int64_t> counts;  // by bucket, without the zeros at its end
  double seconds = 0;           // of all together

  void add(const Latencies& more, int64_t times = 1);

  static void fields(auto& self, auto&& visit) {
    visit("counts", self.counts);
    visit("seconds", self.seconds);
  }
};

// Since the server started. A call that raised an error counts under the error's code.
struct Activity {
  Counts creates;  // sandboxes, by backend
  Counts failed_creates;
  Counts ends;  // by reason
  Counts commands;
  Counts fncalls;
  Counts grades;
  int64_t faults = 0;  // those errors that a trainer should mask, but for overload
  int64_t reclaimed_bytes = 0;
  Latencies create_latency;
  // What the platform adds to a program's own time.
  Latencies command_delay;
  Latencies fncall_delay;

  static void fields(auto& self, auto&& visit) {
    visit("creates", self.creates);
    visit("failed_creates", self.failed_creates);
    visit("ends", self.ends);
    visit("commands", self.commands);
    visit("fncalls", self.fncalls);
    visit("grades", self.grades);
    visit("faults", self.faults);
    visit("reclaimed_bytes", self.reclaimed_bytes);
    visit("create_latency", self.create_latency);
    visit("command_delay", self.command_delay);
    visit("fncall_delay", self.fncall_delay);
  }
};

// Of all sandboxes together.
struct MemoryUse {
  int64_t used_bytes = 0;
  int64_t shared_bytes = 0;     // how much more they would use if no process shared a page
  int64_t reclaimed_bytes = 0;  // taken from paused and idle ones, and not yet wanted back

  void add(const MemoryUse& more);

  static void fields(auto& self, auto&& visit) {
    visit("used_bytes", self.used_bytes);
    visit("shared_bytes", self.shared_bytes);
    visit("reclaimed_bytes", self.reclaimed_bytes);
  }
};

// The counts are since the layer server started.
struct CacheUse {
  int64_t bytes = 0;
  int64_t limit_bytes = 0;
  // Layers of an image that came into use, by whether the node had them.
  int64_t layer_hits = 0;
  int64_t layer_misses = 0;
  // Chunks that were read from layers that are not whole, by whether the reader had to wait.
  int64_t read_hits = 0;
  int64_t read_misses = 0;
  int64_t fetched_bytes = 0;

  void add(const CacheUse& more);

  static void fields(auto& self, auto&& visit) {
    visit("bytes", self.bytes);
    visit("limit_bytes", self.limit_bytes);
    visit("layer_hits", self.layer_hits);
    visit("layer_misses", self.layer_misses);
    visit("read_hits", self.read_hits);
    visit("read_misses", self.read_misses);
    visit("fetched_bytes", self.fetched_bytes);
  }
};

// Samples begin at multiples of this, so that those of all nodes line up.
inline constexpr int64_t sample_seconds = 10;

struct Sample {
  int64_t time = 0;    // Unix seconds, of its beginning
  double seconds = 0;  // the latest one is still growing
  int64_t creates = 0;
  int64_t commands = 0;
  int64_t fncalls = 0;
  int64_t faults = 0;
  Latencies create_latency;
  Latencies command_delay;
  // At its end.
  int64_t sandboxes = 0;
  int64_t paused = 0;
  MemoryUse memory;

  void add(const Sample& more);

  static void fields(auto& self, auto&& visit) {
    visit("time", self.time);
    visit("seconds", self.seconds);
    visit("creates", self.creates);
    visit("commands", self.commands);
    visit("fncalls", self.fncalls);
    visit("faults", self.faults);
    visit("create_latency", self.create_latency);
    visit("command_delay", self.command_delay);
    visit("sandboxes", self.sandboxes);
    visit("paused", self.paused);
    visit("memory", self.memory);
  }
};

struct Stats {
  Counts sandboxes;  // by state
  Activity activity;
  MemoryUse memory;
  CacheUse cache;
  std::vector<Sample> history;          // oldest first
  std::vector<std::string> unanswered;  // the nodes that it lacks

  void add(const Stats& more);

  static void fields(auto& self, auto&& visit) {
    visit("sandboxes", self.sandboxes);
    visit("activity", self.activity);
    visit("memory", self.memory);
    visit("cache", self.cache);
    visit("history", self.history);
    visit("unanswered", self.unanswered);
  }
};

}  // namespace dsec
