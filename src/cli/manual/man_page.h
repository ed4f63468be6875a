#pragma once

#include "cli/syntax/command.h"

namespace dsec::cli {

// dsec(1) in roff, with every command. It has no date, so that packages can be reproduced.
std::string man_page(const Command& root);

}  // namespace dsec::cli
