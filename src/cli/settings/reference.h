#pragma once

#include <string>

namespace dsec::cli::settings {

// Every setting, in Markdown. docs/settings.md is this text.
std::string reference();

}  // namespace dsec::cli::settings
