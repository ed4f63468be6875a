#pragma once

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

// A tar of the directory `root`, made as it is read. Sockets and devices are left out, with a
// warning.
Result<std::unique_ptr<ByteSource>> pack_tree(const std::string& root);

}  // namespace dsec::cli
