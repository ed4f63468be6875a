#pragma once

#include <string_view>

#include "base/result.h"

namespace dsec::cli {

// For bash, zsh or fish. Each asks `dsec` what may come next, so it stays right through upgrades.
Result<std::string_view> completion_script(std::string_view shell);

}  // namespace dsec::cli
