#pragma once

#include <set>
#include <string>

#include "backends/comparison.h"
#include "jail/helper/path_walk.h"
#include "model/grading.h"
#include "model/sandbox.h"

// A comparison's differences as a caller is told of them. Every call on a disk blocks.
namespace dsec::node {

ChangeKind kind_of(const backends::Difference& difference);
Change change_of(const backends::Difference& difference);

Result<jail::Walk> walk_in_baseline(backends::Comparison& disk, std::string_view path,
                                    jail::LastLink last_link);
// For a path that need not make sense in this baseline. Its `end` is then empty.
Result<jail::Walk> walk_if_possible(backends::Comparison& disk, std::string_view path);

// The directories that DSec makes for a workdir and for protected paths, which are nobody's change.
class OwnDirectories {
 public:
  static Result<OwnDirectories> find(backends::Comparison& disk, const SandboxSpec& spec);

  bool explain(const backends::Difference& difference) const {
    return difference.after.is_directory() && paths_.contains(difference.path);
  }

 private:
  std::set<std::string> paths_;
};

}  // namespace dsec::node
