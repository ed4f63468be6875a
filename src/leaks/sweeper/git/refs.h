#pragma once

#include <map>
#include <vector>

#include "leaks/sweeper/git/encoding.h"

namespace dsec::leaks::git {

// With neither an id nor a target, it is broken.
struct Ref {
  std::optional<Id> id;
  std::string target;  // of a symbolic one
  std::string lines;   // of a packed one

  static Result<Ref> read(const std::string& path);
};

// By full name. A loose one hides a packed one, whose id may be another.
struct Refs {
  std::map<std::string, Ref> loose;
  std::map<std::string, Ref> packed;
  std::string packed_header;

  static Result<Refs> read(const std::string& directory);
  const Ref* find(const std::string& name) const;
  std::optional<Id> resolve(const Ref& ref) const;
};

// The ids at the starts of a text's lines, as in a reflog or FETCH_HEAD. None is all zeros.
std::vector<Id> leading_ids(std::string_view text);

}  // namespace dsec::leaks::git
