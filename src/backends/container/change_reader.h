#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/container/file_copier.h"

namespace dsec::backends {

// Turns an overlay's upper directory into a layer that means the same over any others. It follows
// no links, does not recurse, and holds a few descriptors whatever the depth.
class ChangeReader {
 public:
  ChangeReader(const SnapshotJob& job, layers::erofs::Tree& tree, layers::erofs::DataSink& data)
      : job_(job), tree_(tree), copier_(job, tree, data) {}

  // Nothing may write to `upper` meanwhile. `lower` is the overlay without it.
  Result<> read_upper(const Fd& upper, Fd lower);

  // Overlayfs only notes where a renamed directory came from. This adds what it had there.
  Result<> fill_renamed_directories();

  bool found_changes() const { return found_changes_; }

 private:
  // One whose entries are yet to be read. Paths are as "/a/b", and the root's is empty.
  struct Directory {
    layers::erofs::Inode* inode = nullptr;
    std::string path;
    std::optional<std::string> lower_path;  // of the directory that shows through it
    bool is_moved = false;                  // it, or one above it, was renamed
    std::vector<std::string> upper_names;   // sorted; they hide the lower directory's
  };
  using Visit = std::function<Result<>(const std::string& name, const struct stat& status)>;

  Result<> read_root(const Fd& upper);
  Result<> read_upper_directory(const Fd& upper_root, Directory directory);
  Result<> add_upper_entry(const Directory& parent, const Fd& upper, const Fd& lower,
                           const std::string& name, const struct stat& status);
  Result<> fill(const Directory& directory);

  Result<> visit_entries(const Directory& directory, const Fd& dir,
                         const std::vector<std::string>& names, const Visit& visit) const;
  Result<> enqueue(std::vector<Directory>& queue, Directory directory);

  const SnapshotJob& job_;
  layers::erofs::Tree& tree_;
  FileCopier copier_;
  Fd lower_;
  std::vector<Directory> unread_;
  std::vector<Directory> unfilled_;
  bool found_changes_ = false;
};

}  // namespace dsec::backends
