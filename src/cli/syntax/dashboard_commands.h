#pragma once

#include "cli/syntax/syntax.h"

namespace dsec::cli {

void add_dashboard_command(const Syntax& dsec);

}  // namespace dsec::cli
