#pragma once

#include "cli/settings/origins.h"
#include "cli/settings/setting.h"

namespace dsec::cli::settings {

// Sets the members that a TOML text names, and notes their lines. Gives a message for
// each unknown name and bad value, with its place, in the text's order.
Strings read_toml(std::string_view text, const Rows& rows, Origins& origins);
Strings read_toml(std::string_view text, const Tables& tables, Origins& origins);

}  // namespace dsec::cli::settings
