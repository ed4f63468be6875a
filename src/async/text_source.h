#pragma once

#include "async/stream.h"

namespace dsec {

// Bytes in memory as a stream. They must outlast it.
class TextSource final : public ByteSource {
 public:
  explicit TextSource(std::string_view text) : unread_(text) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    const size_t count = unread_.copy(buffer.data(), buffer.size());
    unread_.remove_prefix(count);
    co_return count;
  }

 private:
  std::string_view unread_;
};

}  // namespace dsec
