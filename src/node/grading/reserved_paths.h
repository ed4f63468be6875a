#pragma once

#include <map>
#include <set>
#include <string>

#include "backends/comparison.h"
#include "model/grading.h"
#include "model/sandbox.h"

namespace dsec::node {

// The places that a verifier relies on, whatever the task lets in. They are found in the baseline,
// so that no link of the agent's has a say in where they are.
struct ReservedPaths {
  using Paths = std::set<std::string, std::less<>>;

  // Blocking.
  static Result<ReservedPaths> find(backends::Comparison& disk, const GradeRequest& request,
                                    const SandboxSpec& of_agent);

  // Whether this change would move, replace or block one of them.
  bool are_touched_by(const backends::Difference& difference) const;

  std::map<std::string, const PlacedFile*> placed;
  Paths fetched;
  Paths secrets;        // those two, and what was hidden from the agent
  std::string workdir;  // empty for the root

  Paths whole;        // nothing at or beneath these may change
  Paths ways;         // directories that must be there, as they were or open to all
  Paths directories;  // these must only not become something else
};

}  // namespace dsec::node
