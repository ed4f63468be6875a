#pragma once

#include "node/grading/selection.h"

namespace dsec::node {

// Blocking. The indexes of the symbolic links, among those let in, that lead to what only the
// verifier has. With one, an answer equals the expected one though no code of the agent's runs.
Result<std::vector<size_t>> find_prying_links(backends::Comparison& disk,
                                              std::span<const backends::Difference> differences,
                                              std::span<const Verdict> verdicts,
                                              const ReservedPaths& reserved);

}  // namespace dsec::node
