#pragma once

#include <functional>
#include <string>
#include <vector>

#include "leaks/rules/scope.h"
#include "model/leak.h"

namespace dsec::leaks {

// What was found, and how to clean it. The parts are carried out in this order, so that a
// repository works at every step.
struct Plan {
  struct Edit {
    std::string path;
    std::string contents;
  };

  std::vector<Leak> leaks;
  std::vector<std::function<Result<>()>> additions;
  std::vector<std::string> early_removals;  // of files that point at others
  std::vector<Edit> edits;
  std::vector<std::string> removals;
  std::vector<std::string> removals_if_empty;

  void report(LeakKind kind, std::string_view path, std::string_view detail) {
    leaks.push_back({kind, {std::string(path)}, std::string(detail)});
  }
  void append(Plan other);

  // Removes nothing that the scope keeps.
  Result<> carry_out(const Scope& scope) const;
};

}  // namespace dsec::leaks
