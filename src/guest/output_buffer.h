#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace dsec::guest {

// What is kept of one output stream: all of it up to the limit, then its first and last halves.
class OutputBuffer {
 public:
  struct Span {
    size_t offset;
    std::string_view bytes;
  };

  explicit OutputBuffer(size_t limit) : head_limit_(limit / 2), tail_limit_(limit - (limit / 2)) {}

  // Bytes from the offset `keep_from` on are kept whatever the limit.
  void append(std::string_view bytes, size_t keep_from = SIZE_MAX);

  // The true count of bytes written.
  size_t size() const { return size_; }
  bool truncated() const { return size_ > head_limit_ + tail_limit_; }
  size_t bytes_held() const { return head_.size() + tail_.size(); }

  // At most the limit.
  std::string head_and_tail() const;

  // What is still held from `offset` on. Either span may be empty.
  std::array<Span, 2> since(size_t offset) const;

 private:
  size_t head_limit_;
  size_t tail_limit_;
  size_t size_ = 0;
  std::string head_;
  std::string tail_;
};

}  // namespace dsec::guest
