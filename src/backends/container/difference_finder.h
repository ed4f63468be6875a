#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/comparison.h"
#include "backends/container/file_equality.h"

namespace dsec::backends {

// The roots of the trees that a comparison reads.
struct ComparedTrees {
  Fd upper;
  Fd lower;  // the overlay without `upper`
  Fd baseline;
  std::vector<Fd> unshared;  // the layers that only one of `lower` and `baseline` has
};

// Walks an overlay beside its baseline. Only names that the upper directory or an unshared layer
// has can differ, so the work goes by the changes and not by the image. It follows no links, does
// not recurse, and holds a few descriptors whatever the depth.
class DifferenceFinder {
 public:
  DifferenceFinder(const ComparedTrees& trees, const Scope& scope,
                   const std::function<Result<>()>& may_go_on)
      : trees_(trees), scope_(scope), may_go_on_(may_go_on), equality_(may_go_on) {}

  // A difference's `source` is its path in `lower`, or empty if the file is in `upper`.
  Result<std::vector<Difference>> find() &&;

 private:
  // One that either side has, and whose entries are yet to be compared.
  struct Directory {
    std::string path;
    bool in_upper = false;
    std::optional<std::string> lower_path;  // of the directory that shows through it
    bool in_baseline = false;
    std::vector<size_t> layers;  // those of the unshared that have it
    bool is_replaced = false;    // one of the unshared hides all that lay here before
  };
  // Each is closed where that tree lacks the directory.
  struct Opened {
    Fd upper;
    Fd lower;
    Fd baseline;
    std::vector<Fd> layers;
  };

  Result<> compare_roots();
  Result<> compare_entries(const Directory& directory);
  Result<Opened> open(const Directory& directory) const;
  Result<> compare_entry(const Directory& parent, const Opened& opened, const std::string& name,
                         const std::string& path);
  Result<> enqueue(const Directory& parent, const Opened& opened, const std::string& name,
                   Directory child);
  Result<> add(Difference difference);
  Result<> count_memory(uint64_t bytes);

  const ComparedTrees& trees_;
  const Scope& scope_;
  const std::function<Result<>()>& may_go_on_;
  FileEquality equality_;
  std::vector<Directory> unread_;
  std::vector<Difference> found_;
  uint64_t memory_ = 0;
};

}  // namespace dsec::backends
