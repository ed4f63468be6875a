#pragma once

#include "cli/syntax/syntax.h"

namespace dsec::cli {

void add_task_commands(const Syntax& dsec);

}  // namespace dsec::cli
