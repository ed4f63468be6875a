#pragma once

#include "backends/container/difference_finder.h"
#include "backends/container/file_copier.h"

namespace dsec::backends {

// Reads the files where they lie, so only those that are asked for are copied. Nothing may write to
// the upper directory meanwhile.
class OverlayComparison final : public Comparison {
 public:
  OverlayComparison(const ComparedTrees& trees, const SnapshotJob& job, layers::erofs::Tree& tree,
                    layers::erofs::DataSink& data)
      : trees_(trees), job_(job), copier_(job, tree, data) {}

  Result<std::vector<Difference>> differences(const Scope& scope) override;
  Result<std::optional<layers::erofs::Attributes>> in_baseline(const std::string& path) override;
  Result<std::string> read(const Difference& difference, Side side) override;
  Result<Inode*> copy(const Difference& difference, Side side, Inode& parent) override;

 private:
  struct Place {
    Fd dir;
    std::string name;
    struct stat status{};
  };

  static Result<Place> locate(const Fd& root, const std::string& path);
  Result<Place> locate(const Difference& difference, Side side) const;
  Result<Inode*> copy_from(const Place& place, Inode& parent);

  const ComparedTrees& trees_;
  const SnapshotJob& job_;
  FileCopier copier_;
};

}  // namespace dsec::backends
