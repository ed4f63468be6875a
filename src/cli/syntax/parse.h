#pragma once

#include "cli/syntax/command.h"

namespace dsec::cli {

enum class Wish : uint8_t { run, help };

// Sets the command's variables from the words after its name. Keeps CLI11, slow to compile, in one
// file.
Result<Wish> parse_arguments(const Command& command, Words arguments);

}  // namespace dsec::cli
