#pragma once

#include <array>

#include "model/image.h"

namespace dsec {

enum class LeakKind : uint8_t {
  git_objects,
  git_refs,
  git_reflog,
  git_stash,
  git_worktree,
  git_alternates,
  git_copy,
  git_unchecked,
  solution,
  patch,
  history,
  credential,
  lower_layer,
};
constexpr auto names_of(LeakKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"git_objects", "git_refs", "git_reflog", "git_stash", "git_worktree", "git_alternates",
       "git_copy", "git_unchecked", "solution", "patch", "history", "credential", "lower_layer"});
}

// Something in an image that may give away an answer or a secret. It never holds the secret.
struct Leak {
  LeakKind kind = LeakKind::solution;
  Bytes path;  // absolute, or $NAME for a variable of the image
  std::string detail;

  static void fields(auto& self, auto&& visit) {
    visit("kind", self.kind);
    visit("path", self.path);
    visit("detail", self.detail);
  }
};

// In each of these, `keep` is what is there on purpose: globs of absolute paths, and $NAMEs.
// `workdir` is where the task's own files are; empty: the image's.

struct AuditRequest {
  std::string image;
  std::vector<std::string> keep;
  std::string workdir;

  static void fields(auto& self, auto&& visit) {
    visit("image", self.image);
    visit("keep", self.keep);
    visit("workdir", self.workdir);
  }
};

struct ScrubRequest {
  std::string source;
  std::string name;
  std::vector<std::string> keep;
  std::string workdir;

  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("name", self.name);
    visit("keep", self.keep);
    visit("workdir", self.workdir);
  }
};

// An import, a pack or a baseline, which may ask for the same cleaning.
template <class Request>
struct WithScrub {
  Request request;
  bool scrub = false;
  std::vector<std::string> keep;

  static void fields(auto& self, auto&& visit) {
    Request::fields(self.request, visit);
    visit("scrub", self.scrub);
    visit("keep", self.keep);
  }
};

struct ScrubResult {
  ImageInfo image;
  std::vector<Leak> removed;

  static void fields(auto& self, auto&& visit) {
    visit("image", self.image);
    visit("removed", self.removed);
  }
};

}  // namespace dsec
