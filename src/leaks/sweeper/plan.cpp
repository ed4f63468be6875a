#include "leaks/sweeper/plan.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "base/syscall.h"
#include "base/text.h"
#include "leaks/sweeper/files.h"

namespace dsec::leaks {
namespace {

// The longest path bounds its depth.
Result<> remove_tree(const std::string& path, const Scope& scope) {
  if (scope.keeps(path) || !exists(path)) return {};
  auto removed = DSEC_SYS("remove " + quote(path), unlink(path.c_str()));
  if (failed_with(removed, EISDIR)) {
    DSEC_ASSIGN(const std::vector<DirectoryEntry> entries, list_directory(path));
    for (const DirectoryEntry& entry : entries) DSEC_TRY(remove_tree(entry.path, scope));
    removed = DSEC_SYS("remove " + quote(path), rmdir(path.c_str()));
  }
  if (!failed_with(removed, ENOTEMPTY)) DSEC_TRY(removed);
  return {};
}

}  // namespace

void Plan::append(Plan other) {
  auto take = [](auto& from, auto& to) { std::ranges::move(from, std::back_inserter(to)); };
  take(other.leaks, leaks);
  take(other.additions, additions);
  take(other.early_removals, early_removals);
  take(other.edits, edits);
  take(other.removals, removals);
  take(other.removals_if_empty, removals_if_empty);
}

Result<> Plan::carry_out(const Scope& scope) const {
  for (const Leak& leak : leaks) {
    if (leak.kind != LeakKind::git_unchecked) continue;
    return invalid_request(concat("the repository ", quote(leak.path.data),
                                  " cannot be cleaned: ", leak.detail, "; mend it, or keep it"));
  }
  for (const auto& add : additions) DSEC_TRY(add());
  for (const std::string& path : early_removals) DSEC_TRY(remove_tree(path, scope));
  for (const Edit& edit : edits) {
    if (!scope.keeps(edit.path)) DSEC_TRY(replace_contents(edit.path, edit.contents));
  }
  for (const std::string& path : removals) DSEC_TRY(remove_tree(path, scope));
  for (const std::string& path : removals_if_empty) rmdir(path.c_str());
  return {};
}

}  // namespace dsec::leaks
