#pragma once

#include "leaks/sweeper/git/refs.h"
#include "leaks/sweeper/git/wanted.h"
#include "leaks/sweeper/survey.h"

// Git's files are read here by hand. Debian 12's libgit2 reads no shallow, partial or SHA-256
// repository, cannot be linked statically, and packs only by computing every delta again.
namespace dsec::leaks::git {

// The main worktree or a linked one.
struct Checkout {
  std::string directory;            // of its HEAD and index
  std::optional<std::string> tree;  // unset: bare, or gone
  std::optional<Id> head;           // unset: no commit yet
  bool is_wanted = true;
};

// A repository, and what of it stays.
struct Repository {
  const Scope& scope;
  std::string directory;
  std::string config;
  Objects objects;
  Wanted wanted{objects};
  Refs refs;
  std::vector<Checkout> checkouts;  // the main one first
  std::optional<Id> head_tree;
  std::vector<Id> last_commits;  // HEAD first
  bool holds_workdir = false;

  static Result<std::shared_ptr<Repository>> open(const std::string& directory,
                                                  const Survey& survey, const Scope& scope);

  bool keeps(const std::string& path) const;
  // Its HEAD is on a branch with no commit, and none of the commits that it has is kept.
  bool would_lose_all_commits() const;

  // Its main work tree, if it has one.
  const std::string& root() const {
    return checkouts.front().tree ? *checkouts.front().tree : directory;
  }
};

}  // namespace dsec::leaks::git
