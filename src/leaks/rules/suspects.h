#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "leaks/rules/scope.h"
#include "model/leak.h"

namespace dsec::leaks {

// What a file's path suggests. Its contents must bear that out.
struct Suspicion {
  LeakKind kind = LeakKind::solution;
  std::string_view detail;
  std::string_view marks;    // space-separated; it must contain one, if there are any
  bool is_settings = false;  // only the secrets in it must go
  std::string directory;     // if it is suspect only for lying in this one
};

std::optional<Suspicion> suspicion_of(std::string_view path, const Scope& scope);

// Whether it lies among a project's tests, documents or vendored patches.
bool is_fixture(std::string_view path, const Scope& scope);

}  // namespace dsec::leaks
