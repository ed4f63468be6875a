#pragma once

#include <string>

#include "async/stream.h"

namespace dsec {

// Some bytes, and then those of another source.
class PrefixedSource final : public ByteSource {
 public:
  PrefixedSource(std::string prefix, ByteSource& rest) : prefix_(std::move(prefix)), rest_(rest) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    if (taken_ == prefix_.size()) co_return co_await rest_.read(buffer);
    const size_t count = prefix_.copy(buffer.data(), buffer.size(), taken_);
    taken_ += count;
    co_return count;
  }

 private:
  std::string prefix_;
  size_t taken_ = 0;
  ByteSource& rest_;
};

}  // namespace dsec
