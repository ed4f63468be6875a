#include "layers/cache/server/stall_history.h"

#include <algorithm>
#include <utility>

namespace dsec::layers {
namespace {

// Commands search all entries, so there are only as many as the layers need.
constexpr size_t least_kept = 4096;
constexpr size_t kept_of_a_layer = 64;

constexpr double least_age_seconds = 0.001;

struct Stall {
  uint64_t layer;
  double from;
  double to;
  double idle;
};

// Joins stalls of a layer that lie within `blur` times their age. A command that began among them
// has run for at least that age, so its count is wrong by at most that share of its length.
std::vector<Stall> merged(const std::vector<Stall>& sorted, double blur, double now) {
  std::vector<Stall> fewer;
  for (const Stall& next : sorted) {
    const double end = std::min(next.to, now);
    const double widest = blur * std::max(now - end, least_age_seconds);
    if (fewer.empty() || fewer.back().layer != next.layer || end - fewer.back().from > widest) {
      fewer.push_back(next);
      continue;
    }
    Stall& last = fewer.back();
    // They overlap only if the clock was set back.
    last.idle += std::max(next.from - last.to, 0.0) + next.idle;
    last.to = std::max(last.to, next.to);
  }
  return fewer;
}

StallHistory::Entry& append(StallHistory::Table& table, const Stall& stall) {
  StallHistory::Entry& entry = table.entries.at(table.size);
  entry.layer = stall.layer;
  entry.from = stall.from;
  entry.to = stall.to;
  entry.idle = stall.idle;
  ++table.size;
  return entry;
}

auto entries_of(auto& table) { return std::span(table.entries).first(table.size); }

}  // namespace

double StallHistory::seconds(std::span<const uint64_t> layers, double from, double to) const {
  if (under_way == 0 && latest < from) return 0;
  std::vector<std::pair<double, double>> steps;  // in the share of the time that was stalled
  for (const Entry& entry : entries_of(tables.at(current))) {
    const double end = entry.to;
    if (end <= from || entry.from >= to || std::ranges::count(layers, entry.layer.load()) == 0) {
      continue;
    }
    const double length = (end == ongoing ? to : end) - entry.from;
    if (length <= entry.idle) continue;
    const double share = 1 - (entry.idle / length);
    steps.emplace_back(std::max(entry.from.load(), from), share);
    steps.emplace_back(std::min(end, to), -share);
  }
  std::ranges::sort(steps);
  double total = 0;
  double share = 0;
  double counted_to = from;
  for (const auto& [time, step] : steps) {
    total += std::clamp(share, 0.0, 1.0) * (time - std::exchange(counted_to, time));
    share += step;
  }
  return total;
}

bool StallHistory::is_full() const {
  const Table& table = tables.at(current);
  return table.size >= std::max(table.room.load(), 2 * least_kept);
}

StallHistory::Entry& StallHistory::begin(uint64_t layer, double now) {
  ++under_way;
  return append(tables.at(current), {layer, now, ongoing, 0});
}

void StallHistory::end(Entry& entry, double now) {
  latest = entry.to = now;
  --under_way;
}

void StallHistory::end_all(double now) {
  for (Entry& entry : entries_of(tables.at(current))) {
    if (entry.to == ongoing) latest = entry.to = now;
  }
  under_way = 0;
}

std::vector<StallHistory::Entry*> StallHistory::condense(const std::set<uint64_t>& mounted,
                                                         double now) {
  std::vector<Stall> stalls;
  std::set<uint64_t> layers;
  for (const Entry& entry : entries_of(tables.at(current))) {
    if (entry.to != ongoing && !mounted.contains(entry.layer)) continue;
    stalls.push_back({entry.layer, entry.from, entry.to, entry.idle});
    layers.insert(entry.layer);
  }
  std::ranges::sort(stalls, {},
                    [](const Stall& stall) { return std::pair(stall.layer, stall.from); });
  const size_t most = std::clamp(kept_of_a_layer * layers.size(), least_kept, most_lazy_mounts);
  for (double blur = 1.0 / 256; stalls.size() > std::max(most, layers.size()); blur *= 2) {
    stalls = merged(stalls, blur, now);
  }

  Table& next = tables.at(1 - current);
  next.size = 0;
  next.room = 2 * most;
  std::vector<Entry*> moved;
  for (const Stall& stall : stalls) {
    Entry& entry = append(next, stall);
    if (stall.to == ongoing) moved.push_back(&entry);
  }
  current = 1 - current;
  return moved;
}

}  // namespace dsec::layers
