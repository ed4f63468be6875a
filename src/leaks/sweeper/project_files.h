#pragma once

#include <set>

#include "leaks/rules/suspects.h"
#include "leaks/sweeper/git/encoding.h"

namespace dsec::leaks {

// What git tracks is a project's own, however it is named, and its history has it anyway.
class ProjectFiles {
 public:
  Result<> add(const std::string& git_directory, const std::string& tree);

  // The file is tracked, or is suspect only for a directory whose name the project chose.
  bool explains(const std::string& path, const Suspicion& suspicion) const;
  // Whether a repository is among another's files, as its tests may have one.
  bool has_repository(const std::string& git_directory) const;
  bool holds_workdir(const Scope& scope) const;

  // The path of each, and the commit that is recorded for it.
  const std::vector<std::pair<std::string, git::Id>>& submodules() const { return submodules_; }

 private:
  bool has(const std::string& path) const;

  std::vector<std::string> trees_;
  std::vector<std::string> unknown_trees_;
  std::set<std::string> paths_;
  std::vector<std::pair<std::string, git::Id>> submodules_;
};

}  // namespace dsec::leaks
