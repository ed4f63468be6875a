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
  bool is_cache = false;  // which nothing lets in, since it can stand in for any source file
  bool replaces_placed_file = false;  // by being imported first; nothing lets that in either
  // If set, a project's own source often has such a name. It is so if this directory is a package.
  std::optional<std::string_view> source_if_in;
};

// The names in the path of `workdir` say nothing of what is in it.
PathRole role_of(std::string_view path, bool is_deleted, std::string_view workdir);

// Whether a module of this name, early on Python's path, takes the place of a test runner.
bool is_python_runner(std::string_view module);

// By its last name alone.
bool is_named_as_test(std::string_view path);

// Whether it belongs to a dependency, as in site-packages.
bool is_installed_path(std::string_view path);

// Where the image's own programs, libraries and settings are.
bool is_system_path(std::string_view path);

}  // namespace dsec::node
