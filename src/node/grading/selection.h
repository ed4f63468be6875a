#pragma once

#include <span>
#include <vector>

#include "node/grading/grade_rules.h"
#include "node/grading/reserved_paths.h"

namespace dsec::node {

// What a grading sandbox has in place of a change that is left out.
enum class Fallback : uint8_t {
  baseline,
  renewed,  // the baseline's file with a new time, so that what was built from the agent's is stale
  nothing,
};

// What becomes of one difference.
struct Verdict {
  bool let_in = false;
  std::optional<FlagKind> flag;
  Fallback fallback = Fallback::baseline;
};

// One for each. Those that are let in make a whole tree over the baseline: a new file has its new
// directories, and a directory goes only if all that it held does. Blocking.
Result<std::vector<Verdict>> select_changes(backends::Comparison& disk,
                                            std::span<const backends::Difference> differences,
                                            const GradeRules& rules, const ReservedPaths& reserved);

}  // namespace dsec::node
