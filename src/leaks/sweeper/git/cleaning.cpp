#include "leaks/sweeper/git/cleaning.h"

#include <algorithm>

#include "base/text.h"
#include "leaks/rules/secrets.h"
#include "leaks/sweeper/git/config.h"
#include "leaks/sweeper/git/repack.h"

namespace dsec::leaks::git {
namespace {

constexpr size_t most_refs_named = 3;
const std::string stash = "refs/stash";

std::string counted(size_t count, std::string_view noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

class Cleaning {
 public:
  explicit Cleaning(const std::shared_ptr<Repository>& repository)
      : repository_(repository), home_(repository->directory), wanted_(repository->wanted) {}

  Result<Plan> plan() {
    // First, since it adds the tags that stay to what is wanted.
    DSEC_TRY(plan_refs(home_, repository_->refs));
    for (const Checkout& checkout : repository_->checkouts) DSEC_TRY(plan_checkout(checkout));
    report_refs();
    DSEC_TRY(plan_alternates());
    plan_objects();
    if (!plan_.leaks.empty()) DSEC_TRY(plan_traces());
    plan_config();
    return std::move(plan_);
  }

 private:
  Result<bool> stays(const Refs& refs, const Ref& ref) {
    const std::optional<Id> id = refs.resolve(ref);
    if (!id) return !ref.target.empty() && refs.find(ref.target) == nullptr;
    return wanted_.admit(*id);
  }

  Result<> plan_refs(const std::string& directory, const Refs& refs) {
    for (const auto& [name, ref] : refs.loose) {
      DSEC_ASSIGN(const bool is_wanted, stays(refs, ref));
      const std::string path = concat(directory, "/", name);
      // An empty file may be there to hold its directory.
      DSEC_ASSIGN(const std::string start, read_start(path, 1));
      if (is_wanted || start.empty()) continue;
      gone_.insert(name);
      plan_.early_removals.push_back(path);
      for (auto parent = parent_of(name); std::ranges::count(parent, '/') > 1;) {
        plan_.removals_if_empty.push_back(concat(directory, "/", parent));
        parent = parent_of(parent);
      }
    }
    std::string packed = refs.packed_header;
    bool is_changed = false;
    for (const auto& [name, ref] : refs.packed) {
      DSEC_ASSIGN(const bool is_wanted, gone_.contains(name) ? false : stays(refs, ref));
      if (is_wanted) {
        packed += ref.lines;
        continue;
      }
      is_changed = true;
      (refs.loose.contains(name) ? mentions_ : gone_).insert(name);
    }
    if (is_changed) plan_.edits.push_back({directory + "/packed-refs", std::move(packed)});
    return {};
  }

  Result<bool> names_unwanted(const std::string& path) {
    DSEC_ASSIGN(const std::string text, read_whole(path));
    return !std::ranges::all_of(leading_ids(text), [&](const Id& id) { return wanted_.has(id); });
  }

  Result<> plan_checkout(const Checkout& checkout) {
    if (!checkout.is_wanted) {
      plan_.report(
          LeakKind::git_worktree, checkout.tree.value_or(checkout.directory),
          concat("a worktree of ", quote(repository_->root()), " that is beyond its HEAD"));
      plan_.early_removals.push_back(checkout.directory);
      if (checkout.tree) plan_.removals.push_back(*checkout.tree);
      return {};
    }
    if (checkout.directory != home_) {
      DSEC_ASSIGN(const Refs own, Refs::read(checkout.directory));
      DSEC_TRY(plan_refs(checkout.directory, own));
    }
    DSEC_ASSIGN(const auto entries, list_directory(checkout.directory));
    for (const DirectoryEntry& entry : entries) {
      const bool is_ref = entry.name.ends_with("_HEAD") || entry.name == "AUTO_MERGE";
      if (!entry.is_regular || !is_ref || repository_->scope.keeps(entry.path)) continue;
      DSEC_ASSIGN(const bool is_leak, names_unwanted(entry.path));
      if (!is_leak) continue;
      mentions_.insert(entry.name);
      plan_.early_removals.push_back(entry.path);
    }
    return plan_reflogs(checkout.directory + "/logs");
  }

  Result<> plan_reflogs(const std::string& directory) {
    DSEC_ASSIGN(std::vector<std::string> logs, files_beneath(directory));
    const size_t kept = std::erase_if(logs, [&](auto& log) { return repository_->keeps(log); });
    for (const std::string& log : logs) {
      DSEC_ASSIGN(const bool is_leak, names_unwanted(log));
      if (!is_leak) continue;
      plan_.report(LeakKind::git_reflog, directory, "reflogs name commits beyond HEAD");
      break;
    }
    if (kept == 0) logs = {directory};
    std::ranges::move(logs, std::back_inserter(reflogs_));
    return {};
  }

  void report_refs() {
    std::set<std::string> names = gone_;
    names.insert(mentions_.begin(), mentions_.end());
    if (names.erase(stash) > 0) {
      plan_.report(LeakKind::git_stash, concat(home_, "/", stash), "stashed changes");
    }
    if (names.empty()) return;
    std::string detail = counted(names.size(), "ref") + " beyond HEAD: ";
    for (size_t index = 0; const std::string& name : names) {
      detail += index == 0 ? "" : ", ";
      detail += index < most_refs_named ? quote(name) : "...";
      if (index++ == most_refs_named) break;
    }
    plan_.report(LeakKind::git_refs, home_, detail);
  }

  // It takes what it needs, so that its lenders can be cleaned by their own HEADs.
  Result<> plan_alternates() {
    const std::string file = home_ + "/objects/info/alternates";
    DSEC_ASSIGN(const std::string lenders, read_whole(file));
    if (trim(lenders).empty()) return {};
    plan_.report(LeakKind::git_alternates, file, "it borrows the objects of another repository");
    plan_.early_removals.push_back(file);
    for (const ObjectDirectory& lender : repository_->objects.directories()) {
      if (!lender.is_borrowed) continue;
      for (const Pack& pack : lender.packs) to_copy_.push_back(&pack);
      if (is_git_directory(std::string(parent_of(lender.path)))) continue;
      std::ranges::copy(lender.pack_files, std::back_inserter(plan_.removals));
      for (const auto& [id, path] : lender.loose) plan_.removals.push_back(path);
    }
    return {};
  }

  void plan_objects() {
    const ObjectDirectory& own = repository_->objects.directories().front();
    size_t count = 0;
    for (const auto& [id, path] : own.loose) {
      if (wanted_.has(id)) continue;
      ++count;
      plan_.removals.push_back(path);
      plan_.removals_if_empty.emplace_back(parent_of(path));
    }
    for (const Pack& pack : own.packs) {
      const size_t before = count;
      for (size_t index = 0; index < pack.count(); ++index) {
        count += wanted_.has(pack.id_at(index)) ? 0 : 1;
      }
      if (count == before) continue;
      to_copy_.push_back(&pack);
      std::ranges::copy_if(own.pack_files, std::back_inserter(plan_.removals),
                           [&](auto& file) { return file.starts_with(pack.stem() + "."); });
    }
    plan_.additions.emplace_back([repository = repository_, packs = to_copy_] {
      return repack(repository->objects, repository->wanted, packs);
    });
    std::vector<std::string> strays = own.strays;
    // `git fsck` writes the contents of dangling objects there, and no gc removes them.
    const std::string salvage = home_ + "/lost-found";
    if (exists(salvage) && !repository_->keeps(salvage)) strays.push_back(salvage);
    std::ranges::copy(strays, std::back_inserter(plan_.removals));
    std::vector<std::string> parts;
    if (count > 0) parts.push_back(counted(count, "object") + " beyond HEAD");
    if (!strays.empty()) parts.push_back(counted(strays.size(), "stray file"));
    if (!parts.empty()) plan_.report(LeakKind::git_objects, own.path, join(parts, " and "));
  }

  // Where git leaves the ids, messages or contents of what is about to go.
  Result<> plan_traces() {
    std::vector<std::string>& removals = plan_.early_removals;
    std::ranges::copy(repository_->objects.directories().front().caches,
                      std::back_inserter(removals));
    std::ranges::copy(reflogs_, std::back_inserter(removals));
    for (const char* name : {"/info/refs", "/rr-cache", "/filter-repo", "/gitk.cache"}) {
      removals.push_back(home_ + name);
    }
    for (const Checkout& checkout : repository_->checkouts) {
      for (const char* name : {"/COMMIT_EDITMSG", "/SQUASH_MSG", "/TAG_EDITMSG"}) {
        removals.push_back(checkout.directory + name);
      }
    }
    const std::string file = home_ + "/shallow";
    DSEC_ASSIGN(const std::string shallow, read_whole(file));
    std::string kept;
    for (const Id& id : leading_ids(shallow)) {
      if (wanted_.has(id)) kept += to_hex(id.view(repository_->objects.id_size())) + "\n";
    }
    if (kept.empty()) removals.push_back(file);
    if (!kept.empty() && kept != shallow) plan_.edits.push_back({file, std::move(kept)});
    return {};
  }

  void plan_config() {
    const std::string file = home_ + "/config";
    const std::string& config = repository_->config;
    if (repository_->scope.keeps(file)) return;
    std::string clean = without_secrets(config);
    if (clean != config) plan_.report(LeakKind::credential, file, "a login for a remote");
    clean = without_branches(clean, gone_);
    if (clean != config) plan_.edits.push_back({file, std::move(clean)});
  }

  const std::shared_ptr<Repository>& repository_;
  const std::string& home_;
  Wanted& wanted_;
  Plan plan_;
  std::set<std::string> gone_;      // refs
  std::set<std::string> mentions_;  // such as ORIG_HEAD, and the old values of refs that stay
  std::vector<std::string> reflogs_;
  std::vector<const Pack*> to_copy_;
};

}  // namespace

Result<Plan> plan_cleaning(const std::shared_ptr<Repository>& repository) {
  return Cleaning(repository).plan();
}

}  // namespace dsec::leaks::git
