#include "cluster/placement.h"

#include <algorithm>
#include <cmath>

namespace dsec::cluster {
namespace {

// After so many draws that miss, few nodes are eligible and it is cheaper to list them.
constexpr int most_misses = 16;

// A holder of the layers may be this much fuller than another node, until it has been given so
// many since its report. So one image's burst spreads, and makes more holders.
constexpr double holder_allowance = 0.1;
constexpr int64_t most_favours = 8;

// Memory moves all the time, and a small difference must not outweigh the counts.
constexpr double memory_step = 0.05;

// Other servers see the same stale report, and are taken to do as this one does.
double count_share(const Standing& node) {
  const int64_t expected = node.info.sandboxes + node.info.queued + (node.placers * node.recent);
  return static_cast<double>(expected) /
         static_cast<double>(std::max<int64_t>(node.info.capacity, 1));
}

double memory_share(const Standing& node) {
  if (node.info.memory_bytes == 0) return 0;
  return 1 - (static_cast<double>(node.info.available_bytes) /
              static_cast<double>(node.info.memory_bytes));
}

bool has_label(const NodeInfo& node, const std::string& name, const std::string& value) {
  if (name == "pool") return node.pool == value;
  if (name == "node") return node.id == value || node.name == value;
  const auto found = node.labels.find(name);
  return found != node.labels.end() && found->second == value;
}

std::vector<Standing*> draw(std::span<Standing* const> nodes, const Needs& needs, size_t count,
                            Random& random) {
  std::vector<Standing*> drawn;
  if (nodes.empty()) return drawn;
  std::uniform_int_distribution<size_t> any(0, nodes.size() - 1);
  for (int misses = 0; misses < most_misses;) {
    Standing* const node = nodes[any(random)];
    if (!is_eligible(*node, needs) || std::ranges::count(drawn, node) > 0) {
      ++misses;
      continue;
    }
    drawn.push_back(node);
    if (drawn.size() == std::min(count, nodes.size())) return drawn;
  }
  drawn.clear();
  std::ranges::copy_if(nodes, std::back_inserter(drawn),
                       [&](const Standing* node) { return is_eligible(*node, needs); });
  std::ranges::shuffle(drawn, random);
  drawn.resize(std::min(count, drawn.size()));
  return drawn;
}

}  // namespace

int64_t gpus_in(const std::optional<GpuRequest>& request) {
  // A device's name may be that of a part of a GPU, or of several.
  return request ? std::max<int64_t>(request->count, 1) : 0;
}

bool is_equipped(const Standing& node, const Needs& needs) {
  const NodeInfo& info = node.info;
  // One that has yet to answer may have anything.
  const bool has_hardware =
      info.backends.empty() ||
      (info.gpus >= needs.gpus && std::ranges::count(info.backends, name_of(needs.backend)) > 0);
  return has_hardware && info.burst == needs.burst &&
         std::ranges::count(needs.pools, info.pool) > 0 &&
         std::ranges::all_of(needs.labels, [&](const auto& label) {
           return has_label(info, label.first, label.second);
         });
}

bool is_eligible(const Standing& node, const Needs& needs) {
  return node.answers && node.info.state == NodeState::ready && !node.info.cordoned &&
         is_equipped(node, needs) && std::ranges::count(needs.excluded, &node) == 0;
}

double use_of(std::span<Standing* const> nodes, const Needs& needs) {
  double used = 0;
  double capacity = 0;
  for (const Standing* node : nodes) {
    if (!is_eligible(*node, needs)) continue;
    const double share =
        node->info.short_of ? 1 : std::max(count_share(*node), memory_share(*node));
    used += std::min(share, 1.0) * static_cast<double>(node->info.capacity);
    capacity += static_cast<double>(node->info.capacity);
  }
  return capacity > 0 ? used / capacity : 1;
}

double sandbox_load(const Standing& node) {
  return count_share(node) + (std::round(memory_share(node) / memory_step) * memory_step) +
         (node.info.short_of ? 1 : 0);
}

double call_load(const Standing& node) {
  return static_cast<double>(node.calls) / static_cast<double>(node.cores);
}

Standing* choose(std::span<Standing* const> nodes, std::span<Standing* const> holders,
                 const Needs& needs, size_t choices, Random& random, Measure load) {
  const std::vector<Standing*> drawn = draw(nodes, needs, choices, random);
  if (drawn.empty()) return nullptr;
  Standing* const best =
      std::ranges::min(drawn, {}, [&](const Standing* node) { return load(*node); });
  if (std::ranges::count(holders, best) > 0) return best;
  for (Standing* holder : draw(holders, needs, 1, random)) {
    if (holder->placers * holder->recent < most_favours && count_share(*holder) < 1 &&
        load(*holder) <= load(*best) + holder_allowance)
      return holder;
  }
  return best;
}

}  // namespace dsec::cluster
