#pragma once

#include "cli/syntax/command.h"

// Errors for words that a command does not know, with what may have been meant.
namespace dsec::cli {

Failure unknown_command(const Command& group, const std::string& word);
Failure unknown_option(const Command& command, const std::string& word);

}  // namespace dsec::cli
