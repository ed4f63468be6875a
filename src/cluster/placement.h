#pragma once

#include <random>
#include <span>

#include "model/cluster.h"
#include "model/sandbox.h"

// Which node gets a piece of work, as plain functions over values.
namespace dsec::cluster {

// What one API server believes of a node.
struct Standing {
  NodeInfo info;
  bool answers = false;  // the last attempt to reach it
  int64_t cores = 1;
  int64_t placers = 1;  // the API servers that watch it
  int64_t recent = 0;   // what this server has placed there since its report
  int64_t calls = 0;    // this server's FnCalls under way there
};

struct Needs {
  std::vector<std::string> pools = {default_pool};
  StringMap labels;
  BackendKind backend = BackendKind::container;
  int64_t gpus = 0;
  bool burst = false;  // only burst nodes, and else none of them
  std::vector<const Standing*> excluded;
};

int64_t gpus_in(const std::optional<GpuRequest>& request);

// Whether it could ever take the work, and whether it may now.
bool is_equipped(const Standing& node, const Needs& needs);
bool is_eligible(const Standing& node, const Needs& needs);

// From 0 to 1, over the eligible nodes. 1 if there are none.
double use_of(std::span<Standing* const> nodes, const Needs& needs);

using Random = std::minstd_rand;
using Measure = double (*)(const Standing&);
double sandbox_load(const Standing& node);
double call_load(const Standing& node);

// The least loaded of `choices` eligible nodes drawn at random, or one of `holders`, which have the
// layers, if that is nearly as good. Null if none is eligible.
Standing* choose(std::span<Standing* const> nodes, std::span<Standing* const> holders,
                 const Needs& needs, size_t choices, Random& random, Measure load = sandbox_load);

}  // namespace dsec::cluster
