#pragma once

#include "guest/command.h"

namespace dsec::guest {

// Runs the command's argv in a leaf of its own, on pipes or a terminal.
void run_program(const Context& context, const CommandPtr& command);

}  // namespace dsec::guest
