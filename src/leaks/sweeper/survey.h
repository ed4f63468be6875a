#pragma once

#include <map>
#include <string>
#include <vector>

#include "leaks/rules/suspects.h"

namespace dsec::leaks {

// What a walk of the whole tree finds by names alone.
struct Survey {
  // Kept ones too, since they tell which files are a project's own.
  std::vector<std::string> git_directories;
  // By git directory, or by the directory of a linked worktree in one.
  std::map<std::string, std::string> work_trees;
  std::map<std::string, Suspicion> suspects;

  static Result<Survey> take(const Scope& scope);
};

bool is_git_directory(const std::string& path);

}  // namespace dsec::leaks
