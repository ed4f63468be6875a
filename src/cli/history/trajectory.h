#pragma once

#include "cli/connection.h"
#include "model/trajectory.h"

namespace dsec::cli {

struct Trajectory {
  SandboxInfo sandbox;
  std::vector<Step> steps;
};

// As `find_sandbox`, among ended ones too.
Result<std::string> find_any_sandbox(Client& client, const std::string& id);

// Gives each page to `take`, so that a long one need not fit in memory.
Result<> for_each_page(Client& client, const std::string& id, bool with_content,
                       const std::function<Result<>(TrajectoryPage&)>& take);
Result<Trajectory> fetch_trajectory(Client& client, const std::string& id, bool with_content);

// From JSON Lines.
Result<Trajectory> load_trajectory(const std::string& path);

// Each is one line, and is not yet escaped.
std::string request_text(const StepRequest& request);
std::string ending_text(const StepOutcome& outcome);

// A command's or a verifier's.
const CommandResult* result_in(const StepOutcome& outcome);

}  // namespace dsec::cli
