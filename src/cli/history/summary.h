#pragma once

#include "cli/history/trajectory.h"

namespace dsec::cli {

// All that could explain a rollout's score, other than the agent's own work.
Result<int> print_summary(Client& client, const std::string& id, bool as_json);

}  // namespace dsec::cli
