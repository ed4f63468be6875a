#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "layers/erofs/inode.h"

namespace dsec::backends {

struct FileState {
  uint32_t mode = 0;  // 0 if there is no such file
  uint64_t size = 0;  // of a regular file

  bool exists() const { return mode != 0; }
  bool is_directory() const { return S_ISDIR(mode); }
};

// A path whose type, contents, mode, owner or xattrs are not the baseline's. Times do not count.
struct Difference {
  std::string path;
  FileState before;
  FileState after;
  std::string source;          // the backend's note of where the file now lies
  bool is_only_newer = false;  // the exception, for a scope that asks for them
};

enum class Side : uint8_t { before, after };

struct Scope {
  // Either may be empty, and then picks every path.
  std::function<bool(std::string_view path)> lists;
  std::function<bool(std::string_view directory)> enters;
  bool lists_newer_files = false;  // regular files that are the same but for a later mtime
};

// An instance's disk beside its baseline. Paths are as "/a/b", with no link among their parents,
// and the root's is "/". Every call blocks.
class Comparison {
 public:
  using Inode = layers::erofs::Inode;

  virtual ~Comparison() = default;

  // Sorted by path. All that a deleted or replaced directory held is among them.
  virtual Result<std::vector<Difference>> differences(const Scope& scope) = 0;

  virtual Result<std::optional<layers::erofs::Attributes>> in_baseline(const std::string& path) = 0;

  // A regular file's contents, or a symbolic link's target.
  virtual Result<std::string> read(const Difference& difference, Side side) = 0;

  // Adds the file to `parent`, in the snapshot's tree. A directory comes empty.
  virtual Result<Inode*> copy(const Difference& difference, Side side, Inode& parent) = 0;
};

}  // namespace dsec::backends
