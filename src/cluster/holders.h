#pragma once

#include <algorithm>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "cluster/placement.h"

namespace dsec::cluster {

// A node is taken to hold the layers of this many of the images that it started last.
inline constexpr size_t images_held_by_a_node = 512;

// Which nodes have the layers of an image, by `image_mark`.
class Holders {
 public:
  std::span<Standing* const> of(int64_t image) const {
    const auto found = nodes_.find(image);
    return found == nodes_.end() ? std::span<Standing* const>() : found->second;
  }

  void add(Standing* node, int64_t image) {
    std::vector<Standing*>& holders = nodes_[image];
    if (std::ranges::find(holders, node) != holders.end()) return;
    holders.push_back(node);
    std::deque<int64_t>& held = images_[node];
    held.push_back(image);
    if (held.size() <= images_held_by_a_node) return;
    drop(node, held.front());
    held.pop_front();
  }

  void forget(Standing* node) {
    for (const int64_t image : images_[node]) drop(node, image);
    images_.erase(node);
  }

 private:
  void drop(Standing* node, int64_t image) {
    std::erase(nodes_[image], node);
    if (nodes_[image].empty()) nodes_.erase(image);
  }

  std::unordered_map<int64_t, std::vector<Standing*>> nodes_;
  std::unordered_map<Standing*, std::deque<int64_t>> images_;  // oldest first
};

}  // namespace dsec::cluster
