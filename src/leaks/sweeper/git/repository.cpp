#include "leaks/sweeper/git/repository.h"

#include "base/text.h"
#include "leaks/sweeper/git/config.h"
#include "leaks/sweeper/git/index.h"

namespace dsec::leaks::git {
namespace {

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
  for (const char* name : {"/MERGE_HEAD", "/CHERRY_PICK_HEAD", "/REVERT_HEAD"}) {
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

Result<> add_linked_checkouts(Repository& repository, const Survey& survey) {
  const Scope& scope = repository.scope;
  const Checkout main = repository.checkouts.front();
  DSEC_ASSIGN(const auto entries, list_directory(repository.directory + "/worktrees"));
  for (const DirectoryEntry& entry : entries) {
    if (!entry.is_directory || !exists(entry.path + "/HEAD")) continue;
    DSEC_ASSIGN(Checkout checkout, read_checkout(entry.path, repository.refs, survey));
    const bool is_behind = !checkout.head || repository.wanted.has(*checkout.head);
    const bool is_the_task = checkout.tree && scope.holds_workdir(*checkout.tree);
    if (is_the_task && checkout.head && is_behind && checkout.head != main.head) {
      return invalid_request("its own HEAD is ahead of the worktree that holds the workdir");
    }
    // With no main work tree, nothing tells which is the task's.
    const bool may_go = checkout.tree ? main.tree && !is_the_task && !scope.keeps(*checkout.tree) &&
                                            !is_within(repository.directory, *checkout.tree)
                                      : !exists(entry.path + "/locked");
    checkout.is_wanted = is_behind || !may_go || scope.keeps(entry.path);
    repository.holds_workdir = repository.holds_workdir || is_the_task;
    repository.checkouts.push_back(std::move(checkout));
  }
  for (const Checkout& checkout : std::span(repository.checkouts).subspan(1)) {
    if (checkout.is_wanted) DSEC_TRY(want(checkout, repository));
  }
  return {};
}

Result<> want_kept_refs(Repository& repository) {
  const Refs& refs = repository.refs;
  for (const auto* named : {&refs.loose, &refs.packed}) {
    for (const auto& [name, ref] : *named) {
      if (!repository.scope.keeps(concat(repository.directory, "/", name))) continue;
      if (const auto id = refs.resolve(*refs.find(name))) DSEC_TRY(repository.wanted.add(*id));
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

  DSEC_ASSIGN(repository.checkouts.emplace_back(),
              read_checkout(directory, repository.refs, survey));
  repository.holds_workdir = scope.holds_workdir(repository.root());
  DSEC_TRY(want(repository.checkouts.front(), repository));
  if (const std::optional<Id>& head = repository.checkouts.front().head) {
    DSEC_ASSIGN(repository.head_tree, repository.wanted.tree_of(*head));
  }
  DSEC_TRY(add_linked_checkouts(repository, survey));
  DSEC_TRY(want_kept_refs(repository));
  repository.objects.drop_cache();
  return opened;
}

}  // namespace dsec::leaks::git
