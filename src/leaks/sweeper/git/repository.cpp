#include "leaks/sweeper/git/repository.h"

#include <algorithm>

#include "base/text.h"
#include "leaks/sweeper/git/config.h"
#include "leaks/sweeper/git/index.h"

namespace dsec::leaks::git {
namespace {

// The makers of an image add a few commits of their own, which no copy has.
constexpr size_t commits_compared = 8;

Result<> check_layout(const Repository& repository) {
  if (setting_in(repository.config, "refstorage") == "reftable") {
    return invalid_request("its refs are in a reftable, which `git refs migrate` undoes");
  }
  // Another repository may share what they lead to, and need more of it.
  for (const char* name : {"/objects", "/refs", "/packed-refs", "/logs", "/worktrees"}) {
    const std::string path = repository.directory + name;
    if (is_link(path)) return invalid_request(quote(path) + " is a symbolic link");
  }
  return {};
}

Result<Checkout> read_checkout(const std::string& directory, const Refs& refs,
                               const Survey& survey) {
  DSEC_ASSIGN(const Ref head, Ref::read(directory + "/HEAD"));
  Checkout checkout = {.directory = directory, .head = refs.resolve(head)};
  const bool is_unborn = head.target.starts_with("refs/") && refs.find(head.target) == nullptr;
  if (!checkout.head && !is_unborn) {
    return invalid_request(quote(directory + "/HEAD") + " names no commit or branch");
  }
  if (const auto tree = survey.work_trees.find(directory); tree != survey.work_trees.end()) {
    checkout.tree = tree->second;
  }
  return checkout;
}

// All that `git status` there depends on.
Result<> want(const Checkout& checkout, Repository& repository) {
  for (const char* name : {"/rebase-merge", "/rebase-apply", "/sequencer", "/BISECT_START"}) {
    if (exists(checkout.directory + name)) {
      return invalid_request("a rebase, a bisection or a series of picks is under way in it");
    }
  }
  if (checkout.head) DSEC_TRY(repository.wanted.add(*checkout.head));
  for (const char* name :
       {"/MERGE_HEAD", "/MERGE_AUTOSTASH", "/CHERRY_PICK_HEAD", "/REVERT_HEAD"}) {
    DSEC_ASSIGN(const std::string text, read_whole(checkout.directory + name));
    for (const Id& id : leading_ids(text)) DSEC_TRY(repository.wanted.add(id));
  }
  DSEC_ASSIGN(const Index index,
              Index::read(checkout.directory + "/index", repository.objects.id_size()));
  for (const Id& id : index.blobs) repository.wanted.add_blob(id);
  for (const Id& id : index.trees) {
    if (repository.objects.has(id)) DSEC_TRY(repository.wanted.add(id));
  }
  return {};
}

Result<> read_checkouts(Repository& repository, const Survey& survey) {
  std::vector<Checkout>& checkouts = repository.checkouts;
  DSEC_ASSIGN(checkouts.emplace_back(),
              read_checkout(repository.directory, repository.refs, survey));
  DSEC_ASSIGN(const auto entries, list_directory(repository.directory + "/worktrees"));
  for (const DirectoryEntry& entry : entries) {
    if (!entry.is_directory || !exists(entry.path + "/HEAD")) continue;
    DSEC_ASSIGN(checkouts.emplace_back(), read_checkout(entry.path, repository.refs, survey));
  }
  return {};
}

// The checkouts whose HEADs tell the past from the future. There is at least one.
std::vector<const Checkout*> leading_checkouts(const Repository& repository) {
  const Checkout& main = repository.checkouts.front();
  std::vector<const Checkout*> linked;
  for (const Checkout& checkout : std::span(repository.checkouts).subspan(1)) {
    if (!checkout.tree) continue;
    if (repository.scope.holds_workdir(*checkout.tree)) return {&checkout};
    linked.push_back(&checkout);
  }
  if (main.tree || linked.empty()) return {&main};
  return linked;
}

Result<> want_checkouts(Repository& repository) {
  const Scope& scope = repository.scope;
  const Checkout& main = repository.checkouts.front();
  const std::vector<const Checkout*> leading = leading_checkouts(repository);
  for (const Checkout* checkout : leading) DSEC_TRY(want(*checkout, repository));
  const Checkout& first = *leading.front();
  if (main.head && !repository.wanted.has(*main.head)) {
    return invalid_request("its own HEAD is beyond that of its worktree " + quote(*first.tree));
  }
  repository.holds_workdir = scope.holds_workdir(first.tree.value_or(repository.directory));
  if (first.head) {
    DSEC_ASSIGN(repository.head_tree, repository.wanted.tree_of(*first.head));
    DSEC_ASSIGN(repository.last_commits, repository.wanted.line_to(*first.head, commits_compared));
  }

  std::vector<const Checkout*> others;
  for (Checkout& checkout : repository.checkouts) {
    if (std::ranges::count(leading, &checkout) > 0) continue;
    const bool is_behind = !checkout.head || repository.wanted.has(*checkout.head);
    const bool may_go = checkout.tree ? !scope.keeps(*checkout.tree) &&
                                            !is_within(repository.directory, *checkout.tree)
                                      : !exists(checkout.directory + "/locked");
    checkout.is_wanted = is_behind || !may_go || scope.keeps(checkout.directory);
    if (checkout.is_wanted) others.push_back(&checkout);
  }
  for (const Checkout* checkout : others) DSEC_TRY(want(*checkout, repository));
  return {};
}

Result<> want_kept_refs(Repository& repository) {
  const Refs& refs = repository.refs;
  for (const auto* named : {&refs.loose, &refs.packed}) {
    for (const auto& [name, ref] : *named) {
      if (!repository.keeps(concat(repository.directory, "/", name))) continue;
      if (const auto id = refs.resolve(*refs.find(name))) DSEC_TRY(repository.wanted.add(*id));
    }
  }
  DSEC_ASSIGN(std::vector<std::string> files, files_beneath(repository.directory + "/logs"));
  for (const char* name : {"/FETCH_HEAD", "/ORIG_HEAD"})
    files.push_back(repository.directory + name);
  for (const std::string& file : files) {
    if (!repository.keeps(file)) continue;
    DSEC_ASSIGN(const std::string text, read_whole(file));
    for (const Id& id : leading_ids(text)) {
      if (repository.objects.has(id)) DSEC_TRY(repository.wanted.add(id));
    }
  }
  return {};
}

}  // namespace

Result<std::shared_ptr<Repository>> Repository::open(const std::string& directory,
                                                     const Survey& survey, const Scope& scope) {
  std::shared_ptr<Repository> opened(new Repository{.scope = scope, .directory = directory});
  Repository& repository = *opened;
  DSEC_ASSIGN(repository.config, read_whole(directory + "/config", 16 * MiB));
  DSEC_TRY(check_layout(repository));
  DSEC_TRY(repository.objects.open(directory + "/objects", id_size_in(repository.config)));
  DSEC_ASSIGN(repository.refs, Refs::read(directory));
  DSEC_ASSIGN(const std::string shallow, read_whole(directory + "/shallow"));
  for (const Id& commit : leading_ids(shallow)) repository.wanted.stop_at(commit);

  DSEC_TRY(read_checkouts(repository, survey));
  DSEC_TRY(want_checkouts(repository));
  DSEC_TRY(want_kept_refs(repository));
  repository.objects.drop_cache();
  return opened;
}

bool Repository::keeps(const std::string& path) const {
  // A stash's entries are its reflog.
  const bool is_stash_list = path == directory + "/logs/refs/stash";
  return scope.keeps(path) || (is_stash_list && scope.keeps(directory + "/refs/stash"));
}

bool Repository::would_lose_all_commits() const {
  if (std::ranges::any_of(checkouts, [](auto& checkout) { return checkout.head.has_value(); })) {
    return false;
  }
  const std::string fetched = directory + "/FETCH_HEAD";
  if (keeps(fetched)) return false;
  bool has_commits = !read_start(fetched, 1).value_or("").empty();
  for (const auto* named : {&refs.loose, &refs.packed}) {
    for (const auto& [name, ref] : *named) {
      if (ref.id && wanted.has(*ref.id)) return false;
      has_commits = has_commits || ref.id.has_value();
    }
  }
  return has_commits;
}

}  // namespace dsec::leaks::git
