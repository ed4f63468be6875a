#pragma once

#include <string_view>

namespace dsec::jail {

// The same everywhere, so that a rollout's output does not depend on which sandbox ran it.
inline constexpr std::string_view hostname = "sandbox";

}  // namespace dsec::jail
