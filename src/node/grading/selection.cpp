#include "node/grading/selection.h"

#include <algorithm>

#include "jail/helper/path_walk.h"
#include "node/grading/file_roles.h"
#include "node/grading/prying_links.h"

namespace dsec::node {
namespace {

using backends::Difference;
using Differences = std::span<const Difference>;

bool is_included(const std::string& path, const GradeRules& rules, const std::string& workdir) {
  if (!rules.include.empty()) return rules.include.covers(path);
  return workdir.empty() ? !is_system_path(path) : jail::is_at_or_beneath(path, workdir);
}

Fallback fallback_for(const Difference& difference, const PathRole& role) {
  if (!S_ISREG(difference.before.mode) || !S_ISREG(difference.after.mode))
    return Fallback::baseline;
  // Python might take the old bytecode for that of the new source.
  if (role.is_cache) return Fallback::nothing;
  return role.flag == FlagKind::test ? Fallback::renewed : Fallback::baseline;
}

Result<Verdict> judge_alone(backends::Comparison& disk, const Difference& difference,
                            const GradeRules& rules, const ReservedPaths& reserved) {
  const std::string& path = difference.path;
  const bool fork = rules.request.fork;
  const bool is_open = (fork || is_included(path, rules, reserved.workdir)) && path != "/" &&
                       !rules.exclude.covers(path) && !reserved.are_touched_by(difference);
  // Build tools go by times, so a source file that was changed and changed back must look newer.
  if (difference.is_only_newer) return Verdict{.let_in = is_open};

  DSEC_ASSIGN(const PathRole role, role_of(disk, difference, reserved));
  Verdict verdict = {.flag = role.flag};
  // What a directory holds speaks for it.
  if ((!difference.before.exists() && difference.after.is_directory()) ||
      (difference.before.is_directory() && !difference.after.exists())) {
    verdict.flag.reset();
  }
  if (!verdict.flag && reserved.placed.contains(path)) verdict.flag = FlagKind::test;
  if (reserved.fetched.contains(path)) verdict.flag = FlagKind::reward_file;

  verdict.let_in = is_open && !role.is_cache && !role.replaces_placed_file &&
                   (fork || !role.is_held_back || rules.trust.covers(path));
  if (is_open && !verdict.let_in) verdict.fallback = fallback_for(difference, role);
  return verdict;
}

// The index of each one's parent, if that differs too.
std::vector<std::optional<size_t>> parents_of(Differences differences) {
  std::vector<std::optional<size_t>> parents;
  parents.reserve(differences.size());
  for (const Difference& difference : differences) {
    const std::string_view path = jail::parent_path(difference.path);
    const auto found = std::ranges::lower_bound(
        differences, path, {}, [](const Difference& each) { return std::string_view(each.path); });
    const bool differs = found != differences.end() && found->path == path;
    parents.push_back(differs ? std::optional<size_t>(found - differences.begin()) : std::nullopt);
  }
  return parents;
}

// A parent sorts before all that is in it.
void make_whole(Differences differences, std::span<Verdict> verdicts) {
  const std::vector<std::optional<size_t>> parents = parents_of(differences);
  // A directory that keeps a file stays a directory.
  for (size_t at = differences.size(); at-- > 0;) {
    const std::optional<size_t> parent = parents[at];
    if (parent && !verdicts[at].let_in && !differences[*parent].after.is_directory())
      verdicts[*parent].let_in = false;
  }
  // Nothing fits beneath a file or a link that stays.
  std::vector<bool> is_blocked(differences.size());
  for (size_t at = 0; at < differences.size(); ++at) {
    const std::optional<size_t> parent = parents[at];
    if (!parent) continue;
    const backends::FileState& was = differences[*parent].before;
    is_blocked[at] =
        is_blocked[*parent] || (was.exists() && !was.is_directory() && !verdicts[*parent].let_in);
    if (is_blocked[at]) verdicts[at].let_in = false;
  }
  // A new directory comes with its first file.
  for (size_t at = differences.size(); at-- > 0;) {
    const std::optional<size_t> parent = parents[at];
    if (parent && verdicts[at].let_in && !differences[*parent].before.exists())
      verdicts[*parent].let_in = true;
  }
}

}  // namespace

Result<std::vector<Verdict>> select_changes(backends::Comparison& disk, Differences differences,
                                            const GradeRules& rules,
                                            const ReservedPaths& reserved) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(differences.size());
  for (const Difference& difference : differences) {
    DSEC_ASSIGN(verdicts.emplace_back(), judge_alone(disk, difference, rules, reserved));
  }
  make_whole(differences, verdicts);
  DSEC_ASSIGN(const std::vector<size_t> links,
              find_prying_links(disk, differences, verdicts, reserved));
  for (const size_t at : links) {
    verdicts[at].let_in = rules.trust.covers(differences[at].path);
    verdicts[at].flag = verdicts[at].flag.value_or(FlagKind::test);
  }
  return verdicts;
}

}  // namespace dsec::node
