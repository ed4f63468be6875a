#pragma once

#include <sys/stat.h>

#include <map>
#include <string>

#include "backends/snapshot_job.h"
#include "base/fd.h"

namespace dsec::backends {

// Copies a sandbox's files into a layer, within bounds on the memory and the disk that it takes.
class FileCopier {
 public:
  using Inode = layers::erofs::Inode;

  FileCopier(const SnapshotJob& job, layers::erofs::Tree& tree, layers::erofs::DataSink& data)
      : job_(job), tree_(tree), data_(data) {}

  // Adds the file `name` in `dir` to `parent`. It is not a directory.
  Result<> copy(const Fd& dir, const std::string& name, const struct stat& status, Inode& parent);

  // For any other entry.
  Result<Inode*> add(Inode& parent, const std::string& name, layers::erofs::Attributes attributes);

  // Fails once the server would hold too much for this snapshot.
  Result<> count_memory(uint64_t bytes);

 private:
  using Range = std::pair<uint64_t, uint64_t>;

  static Result<std::vector<Range>> find_data(const Fd& file, uint64_t size);
  Result<> copy_contents(const Fd& file, const std::vector<Range>& ranges, Inode& inode);
  Result<> check_room(const std::vector<Range>& ranges, const Inode& inode) const;

  const SnapshotJob& job_;
  layers::erofs::Tree& tree_;
  layers::erofs::DataSink& data_;
  std::map<std::pair<dev_t, ino_t>, Inode*> linked_;  // files that have several names
  uint64_t memory_ = 0;
  std::string buffer_;
};

}  // namespace dsec::backends
