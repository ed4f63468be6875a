#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

// Runs the command that `arguments` name, and gives the code to exit with.
Result<int> run_command_line(std::vector<std::string> arguments);

}  // namespace dsec::cli
