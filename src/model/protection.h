#pragma once

#include <array>

#include "model/fields.h"

namespace dsec {

enum class Protection : uint8_t { read_only, hidden };
constexpr auto names_of(Protection /*tag*/) {
  return std::to_array<std::string_view>({"read_only", "hidden"});
}

// By absolute path.
using ProtectedPaths = std::map<std::string, Protection>;

}  // namespace dsec
