#pragma once

#include "cli/syntax/command.h"

namespace dsec::cli {

// What --help prints, with no line end after it.
std::string help_text(const Command& command);

// As "dsec cp SOURCE DESTINATION".
std::string usage_of(const Command& command);

// As "-m, --memory SIZE".
std::string spelling_of(const Parameter& parameter);

}  // namespace dsec::cli
