#include "leaks/sweeper/survey.h"

#include <algorithm>

#include "base/text.h"
#include "leaks/sweeper/files.h"
#include "leaks/sweeper/git/config.h"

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

// `git fetch` reaches these, even where the walk does not go.
Result<> note_local_remotes(const std::string& directory, Survey& survey) {
  constexpr std::string_view scheme = "file://";
  const auto tree = survey.work_trees.find(directory);
  const std::string from = tree == survey.work_trees.end() ? directory : tree->second;
  // Opening the repository tells what is wrong with it.
  const std::string config = read_start(directory + "/config", MiB).value_or("");
  for (std::string_view url : git::settings_in(config, "url")) {
    if (url.starts_with(scheme)) url.remove_prefix(scheme.size());
    std::optional<std::string> remote = real_path(from, url);
    if (!remote) remote = real_path(from, concat(url, ".git"));
    if (!remote) continue;
    if (remote->ends_with("/.git")) remote->resize(parent_of(*remote).size());
    if (is_git_directory(*remote)) survey.git_directories.push_back(*remote);
    DSEC_ASSIGN(const std::vector<DirectoryEntry> entries, list_directory(*remote));
    const auto dot_git = std::ranges::find(entries, ".git", &DirectoryEntry::name);
    if (dot_git != entries.end()) DSEC_TRY(note_work_tree(*dot_git, survey));
  }
  return {};
}

// Files are put in there to keep them out of `git status`. Git's own have no ending, and lie in
// directories that are named after worktrees and submodules.
std::optional<Suspicion> suspicion_in_git(const DirectoryEntry& file, const Scope& scope) {
  if (!file.name.contains('.')) return std::nullopt;
  return suspicion_of("/" + file.name, scope);
}

void drop_repeats(std::vector<std::string>& paths) {
  std::ranges::sort(paths);
  const auto repeats = std::ranges::unique(paths);
  paths.erase(repeats.begin(), repeats.end());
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
      if (!entry.is_regular || entry.name == ".git") continue;
      const std::optional<Suspicion> suspicion =
          is_git || is_in_git ? suspicion_in_git(entry, scope) : suspicion_of(entry.path, scope);
      if (suspicion && !scope.keeps(entry.path)) survey.suspects[entry.path] = *suspicion;
    }
  }
  drop_repeats(survey.git_directories);
  for (const std::string& directory : std::vector(survey.git_directories)) {
    if (!scope.keeps(directory)) DSEC_TRY(note_local_remotes(directory, survey));
  }
  drop_repeats(survey.git_directories);
  return survey;
}

}  // namespace dsec::leaks
