#pragma once

#include "cli/syntax/syntax.h"

namespace dsec::cli {

void add_backup_commands(const Syntax& dsec);

}  // namespace dsec::cli
