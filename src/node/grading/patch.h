#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backends/comparison.h"
#include "base/units.h"

namespace dsec::node {

// Changes in the form that `git apply` takes. It has what git can hold: regular files, whether they
// are executable, and symbolic links. Every call blocks.
class Patch {
 public:
  // Its paths start beneath `top`, which is empty for the root. `most_bytes` is for the files,
  // before and after.
  explicit Patch(std::string top, uint64_t most_bytes = 128 * MiB)
      : top_(std::move(top)), most_bytes_(most_bytes) {}

  // Reads the file, unless the patch has no place for it.
  Result<> add(backends::Comparison& disk, const backends::Difference& difference);

  // Needs the disk no more.
  Result<std::string> write(const std::function<Result<>()>& may_go_on) const;

 private:
  struct Version {
    uint32_t mode = 0;  // as git has it; 0 if there is no such file
    std::string contents;
  };
  struct File {
    std::string path;
    Version before;
    Version after;
  };

  static Result<std::string> text_of(const File& file);

  std::string top_;
  uint64_t most_bytes_;
  std::vector<File> files_;
  uint64_t bytes_read_ = 0;
};

}  // namespace dsec::node
