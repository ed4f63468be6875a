#pragma once

#include "cli/syntax/command.h"

namespace dsec::cli {

// The first argument when a shell asks. The words so far follow it, and last the one being typed.
inline constexpr std::string_view completion_request = "__complete";

// Prints a line for each way to finish the last word, with a description after a tab. Gives the
// exit code 1 if the shell should offer files instead.
Result<int> print_completions(const Command& root, Words words);

}  // namespace dsec::cli
