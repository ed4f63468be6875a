#pragma once

#include <unordered_set>

#include "leaks/sweeper/git/objects.h"

namespace dsec::leaks::git {

// The objects that stay: some roots, and all that they reach.
class Wanted {
 public:
  explicit Wanted(Objects& objects) : objects_(objects) {}

  bool has(const Id& id) const { return ids_.contains(id); }

  // A shallow clone's history ends at this commit.
  void stop_at(const Id& commit) { shallow_.insert(commit); }

  Result<> add(const Id& root);
  void add_blob(const Id& id) { ids_.insert(id); }
  // Adds a tag of what is wanted. Gives whether `id` is wanted now.
  Result<bool> admit(const Id& id);

  // Nothing if the commit is missing, or has no files.
  Result<std::optional<Id>> tree_of(const Id& commit);
  // A commit and its first parents. Not the root of a longer history, which projects that began
  // from one template share.
  Result<std::vector<Id>> line_to(const Id& commit, size_t most);

 private:
  Result<> follow(const Id& id, const Object& object, std::vector<Id>& ahead);

  Objects& objects_;
  std::unordered_set<Id, Id::Hash> ids_;
  std::unordered_set<Id, Id::Hash> shallow_;
};

}  // namespace dsec::leaks::git
