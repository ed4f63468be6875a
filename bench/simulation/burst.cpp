// usage: simulate-burst CHOICES SPREAD SEED [blind]
//
// Eight placers put a burst of one image on 160 nodes with the real placement code, each from a
// view that is renewed every 5 s. Before it the nodes have 2,500 sandboxes each, give or take up to
// SPREAD. With `blind` they leave their own placements out of the count. It prints the greatest
// share of the burst that a node got, and the greatest load after it, each over the mean.

#include <iostream>
#include <numeric>

#include "base/text.h"
#include "cluster/holders.h"

namespace dsec::cluster {
namespace {

constexpr size_t node_count = 160;
constexpr int64_t placer_count = 8;
constexpr int64_t burst_size = 32'000;
// At 5,000 a second.
constexpr int64_t creates_between_views = 25'000;

struct Placer {
  std::vector<Standing> view = std::vector<Standing>(node_count);
  std::vector<Standing*> nodes;
  Holders holders;

  void look(const std::vector<int64_t>& counts) {
    nodes.clear();
    for (size_t index = 0; index < node_count; ++index) {
      view[index] = {.info = {.sandboxes = counts[index], .capacity = 3200},
                     .answers = true,
                     .placers = placer_count};
      nodes.push_back(&view[index]);
    }
  }
};

double greatest_over_mean(const std::vector<int64_t>& counts) {
  return static_cast<double>(std::ranges::max(counts) * std::ssize(counts)) /
         static_cast<double>(std::reduce(counts.begin(), counts.end()));
}

void simulate(const std::vector<std::string>& arguments) {
  auto number = [&](size_t index) {
    return parse_number<int64_t>(arguments.at(index)).value_or(1);
  };
  const bool is_blind = arguments.size() > 3;
  Random random(static_cast<Random::result_type>(number(2)));
  std::vector<int64_t> loads(node_count);
  std::vector<int64_t> shares(node_count);
  for (int64_t& load : loads)
    load = 2500 + std::uniform_int_distribution<int64_t>(-number(1), number(1))(random);
  std::vector<Placer> placers(placer_count);
  for (Placer& placer : placers) placer.look(loads);

  const Needs needs;
  for (int64_t made = 0; made < burst_size; ++made) {
    // Each looks at a moment of its own.
    constexpr int64_t stagger = creates_between_views / placer_count;
    if (made % stagger == 0)
      placers[static_cast<size_t>(made / stagger % placer_count)].look(loads);
    Placer& placer = placers[random() % placers.size()];
    Standing* const node =
        choose(placer.nodes, placer.holders.of(0), needs, static_cast<size_t>(number(0)), random);
    if (!is_blind) {
      ++node->recent;
      placer.holders.add(node, 0);
    }
    const auto index = static_cast<size_t>(node - placer.view.data());
    ++loads[index];
    ++shares[index];
  }
  std::cout << greatest_over_mean(shares) << ' ' << greatest_over_mean(loads) << '\n';
}

}  // namespace
}  // namespace dsec::cluster

int main(int argc, char** argv) try {
  dsec::cluster::simulate({argv + 1, argv + argc});
} catch (const std::exception& exception) {
  std::cerr << exception.what() << '\n';
  return 1;
}
