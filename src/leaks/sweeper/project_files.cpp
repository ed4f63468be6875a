#include "leaks/sweeper/project_files.h"

#include <algorithm>

#include "base/text.h"
#include "leaks/sweeper/files.h"
#include "leaks/sweeper/git/config.h"
#include "leaks/sweeper/git/index.h"

namespace dsec::leaks {
namespace {

Result<git::Index> read_index(const std::string& directory) {
  DSEC_ASSIGN(const std::string common, read_start(directory + "/commondir", 8 * KiB));
  const std::string home = real_path(directory, trim(common)).value_or(directory);
  DSEC_ASSIGN(const std::string config, read_whole(home + "/config"));
  return git::Index::read(directory + "/index", git::id_size_in(config));
}

}  // namespace

Result<> ProjectFiles::add(const std::string& git_directory, const std::string& tree) {
  trees_.push_back(tree);
  const Result<git::Index> index = read_index(git_directory);
  if (!index && is_machines_fault(index.error())) return Failure(index.error());
  if (!index) {
    unknown_trees_.push_back(tree);
    return {};
  }
  for (const std::string& path : index->paths) paths_.insert(concat(tree, "/", path));
  for (const auto& [path, commit] : index->submodules) {
    submodules_.emplace_back(concat(tree, "/", path), commit);
  }
  return {};
}

bool ProjectFiles::has(const std::string& path) const {
  const std::string_view name = last_name_of(path);
  const std::string_view directory = parent_of(path);
  if (directory.ends_with("/__pycache__")) {
    return has(concat(parent_of(directory), "/", name.substr(0, name.find('.')), ".py"));
  }
  return paths_.contains(path) ||
         std::ranges::any_of(unknown_trees_, [&](auto& tree) { return is_within(path, tree); });
}

bool ProjectFiles::explains(const std::string& path, const Suspicion& suspicion) const {
  if (has(path)) return true;
  if (suspicion.directory.empty()) return false;
  // Such as what a build has put beside the sources.
  const auto next = paths_.lower_bound(suspicion.directory + "/");
  return next != paths_.end() && is_within(*next, suspicion.directory);
}

bool ProjectFiles::has_repository(const std::string& git_directory) const {
  return paths_.contains(git_directory + "/HEAD");
}

bool ProjectFiles::holds_workdir(const Scope& scope) const {
  return std::ranges::any_of(trees_, [&](auto& tree) { return scope.holds_workdir(tree); });
}

}  // namespace dsec::leaks
