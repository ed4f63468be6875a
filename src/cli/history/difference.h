#pragma once

#include "model/trajectory.h"

namespace dsec::cli {

// How a replayed step differs from the recorded one, in lines that are fit for a terminal. Nothing
// if they agree, or if the recorded one has no verdict to compare with.
std::optional<std::string> describe_difference(const StepOutcome& recorded,
                                               const StepOutcome& replayed, bool compares_output);

// False for an error that says nothing about the sandbox, and for a step with no end.
bool has_verdict(const StepOutcome& outcome);

}  // namespace dsec::cli
