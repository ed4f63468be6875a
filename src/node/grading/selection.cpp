#include "node/grading/selection.h"

#include <algorithm>

#include "jail/helper/path_walk.h"
#include "node/grading/path_roles.h"

namespace dsec::node {
namespace {

using backends::Difference;
using Differences = std::span<const Difference>;

constexpr uint64_t largest_entry_points = 64 * KiB;

bool is_included(const std::string& path, const GradeRules& rules, const std::string& workdir) {
  if (!rules.include.empty()) return rules.include.covers(path);
  return workdir.empty() ? !is_system_path(path) : jail::is_at_or_beneath(path, workdir);
}

// Most Python packages have entry points, and few of those are pytest's.
Result<bool> has_harmless_entry_points(backends::Comparison& disk, const Difference& difference) {
  if (!difference.path.ends_with("-info/entry_points.txt") || !S_ISREG(difference.after.mode) ||
      difference.after.size > largest_entry_points) {
    return false;
  }
  DSEC_ASSIGN(const std::string text, disk.read(difference, backends::Side::after));
  return !text.contains("pytest11");
}

Result<Verdict> judge_alone(backends::Comparison& disk, const Difference& difference,
                            const GradeRules& rules, const ReservedPaths& reserved) {
  const auto& [path, before, after, source] = difference;
  PathRole role = role_of(path, !after.exists(), reserved.workdir);
  if (role.flag == FlagKind::test_config) {
    DSEC_ASSIGN(const bool is_harmless, has_harmless_entry_points(disk, difference));
    if (is_harmless) role = {};
  }
  Verdict verdict = {.flag = role.flag};
  // What a directory holds speaks for it.
  if ((!before.exists() && after.is_directory()) || (before.is_directory() && !after.exists()))
    verdict.flag.reset();
  if (!verdict.flag && reserved.placed.contains(path)) verdict.flag = FlagKind::test;
  if (reserved.fetched.contains(path)) verdict.flag = FlagKind::reward_file;

  const bool is_allowed = rules.request.fork || (is_included(path, rules, reserved.workdir) &&
                                                 (!role.is_held_back || rules.trust.covers(path)));
  verdict.let_in = is_allowed && path != "/" && !rules.exclude.covers(path) &&
                   !reserved.are_touched_by(difference);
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
  return verdicts;
}

}  // namespace dsec::node
