#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "async/stream.h"

// Local files as the body of a call. Reads block, so the call needs a loop to itself.
namespace dsec::cli {

class FileSource : public ByteSource {
 public:
  explicit FileSource(int fd) : fd_(fd) {}

  Task<Result<size_t>> read(std::span<char> buffer) override;

 private:
  int fd_;
};

struct TreeOptions {
  // Given a path below the root. A directory that is not wanted is not entered. Unset: all are.
  std::function<bool(std::string_view path, bool is_directory)> wants;
  std::map<std::string, std::string> extra_files;  // names and contents
};

// A tar of the directory `root`, made as it is read. Sockets and devices are left out, with a
// warning.
Result<std::unique_ptr<ByteSource>> pack_tree(const std::string& root, TreeOptions options = {});

}  // namespace dsec::cli
