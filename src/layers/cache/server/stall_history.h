#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <set>
#include <span>
#include <vector>

namespace dsec::layers {

// How many partly cached layers can be mounted on a node.
inline constexpr size_t most_lazy_mounts = 65'536;

// When reads of each layer waited for the store. It lies in shared memory, starts as zeros, and has
// one writer, for which no reader waits. Old stalls are merged, so a mounted layer loses none.
struct StallHistory {
  static constexpr double ongoing = std::numeric_limits<double>::infinity();

  struct Entry {
    std::atomic<uint64_t> layer;
    std::atomic<double> from;
    std::atomic<double> to;
    std::atomic<double> idle;  // the seconds between the stalls that were merged into this
  };

  struct Table {
    std::atomic<size_t> size;
    std::atomic<size_t> room;
    std::array<Entry, 2 * most_lazy_mounts> entries;
  };

  // Between two times, of which neither is in the future. Stalls that overlap count once.
  double seconds(std::span<const uint64_t> layers, double from, double to) const;

  // Call `condense` before `begin` if it is.
  bool is_full() const;
  Entry& begin(uint64_t layer, double now);
  void end(Entry& entry, double now);
  void end_all(double now);
  // Forgets all other layers. Moves the ongoing entries, and gives their new places.
  std::vector<Entry*> condense(const std::set<uint64_t>& mounted, double now);

  std::atomic<uint64_t> under_way;
  std::atomic<double> latest;  // no stall has ended later
  // `condense` fills the other table, so that a reader can finish with this one.
  std::atomic<size_t> current;
  std::array<Table, 2> tables;
};

}  // namespace dsec::layers
