#include "leaks/sweeper/survey.h"

#include <algorithm>

#include "base/text.h"
#include "leaks/sweeper/files.h"

namespace dsec::leaks {
namespace {

// ".git" is the git directory, a link to it, or a file that names it.
Result<> note_work_tree(const DirectoryEntry& dot_git, Survey& survey) {
  constexpr std::string_view prefix = "gitdir: ";
  const std::string_view tree = parent_of(dot_git.path);
  std::string target = dot_git.name;
  if (dot_git.is_regular) {
    DSEC_ASSIGN(const std::string text, read_start(dot_git.path, 8 * KiB));
    if (!text.starts_with(prefix)) return {};
    target = trim(std::string_view(text).substr(prefix.size()));
  }
  const std::optional<std::string> directory = real_path(tree, target);
  if (!directory) return {};
  // A copy of a linked worktree names the same directory, and must not pass for the original.
  if (dot_git.is_directory || !survey.work_trees.contains(*directory)) {
    survey.work_trees[*directory] = tree;
  }
  if (is_git_directory(*directory)) survey.git_directories.push_back(*directory);
  return {};
}

}  // namespace

bool is_git_directory(const std::string& path) {
  return exists(path + "/HEAD") && exists(path + "/objects") &&
         (exists(path + "/refs") || exists(path + "/packed-refs") || path.ends_with("/.git"));
}

Result<Survey> Survey::take(const Scope& scope) {
  Survey survey;
  // A directory, and whether it lies in a git directory.
  for (std::vector<std::pair<std::string, bool>> ahead(1); !ahead.empty();) {
    const std::string directory = std::move(ahead.back().first);
    const bool is_in_git = ahead.back().second;
    ahead.pop_back();
    DSEC_ASSIGN(const std::vector<DirectoryEntry> entries, list_directory(directory));
    auto has = [&](std::string_view name) {
      return std::ranges::binary_search(entries, name, std::less<>(), &DirectoryEntry::name);
    };
    if (has("conda-meta") && !scope.holds_workdir(directory)) continue;
    const bool is_git = has("HEAD") && is_git_directory(directory);
    if (is_git) survey.git_directories.push_back(directory);
    for (const DirectoryEntry& entry : entries) {
      if (entry.name == ".git") DSEC_TRY(note_work_tree(entry, survey));
      if (is_git && (entry.name == "objects" || entry.name == "refs" || entry.name == "logs")) {
        continue;
      }
      if (entry.is_directory && !scope.is_installed(entry.path)) {
        ahead.emplace_back(entry.path, is_git || is_in_git);
      }
      if (!entry.is_regular || is_git || is_in_git || entry.name == ".git") continue;
      const std::optional<Suspicion> suspicion = suspicion_of(entry.path, scope);
      if (suspicion && !scope.keeps(entry.path)) survey.suspects[entry.path] = *suspicion;
    }
  }
  std::ranges::sort(survey.git_directories);
  const auto repeats = std::ranges::unique(survey.git_directories);
  survey.git_directories.erase(repeats.begin(), repeats.end());
  return survey;
}

}  // namespace dsec::leaks
