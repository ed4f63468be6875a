#pragma once

#include <optional>
#include <string_view>

#include "model/grading.h"

// Which paths could sway a verifier, going by the names that common tools give them.
namespace dsec::node {

struct PathRole {
  // Its change stays out of a grading sandbox unless the task trusts it.
  bool is_held_back = false;
  // Unset for what all honest work changes, such as Python's bytecode and git's own files.
  std::optional<FlagKind> flag;
};

// The names in the path of `workdir` say nothing of what is in it.
PathRole role_of(std::string_view path, bool is_deleted, std::string_view workdir);

// Where the image's own programs, libraries and settings are.
bool is_system_path(std::string_view path);

}  // namespace dsec::node
