#include "guest/output_buffer.h"

#include <algorithm>

namespace dsec::guest {

void OutputBuffer::append(std::string_view bytes, size_t keep_from) {
  size_ += bytes.size();
  const std::string_view for_head = bytes.substr(0, head_limit_ - head_.size());
  head_ += for_head;
  tail_ += bytes.substr(for_head.size());
  // Trimming only at twice the need keeps the copying linear.
  const size_t needed = std::max(tail_limit_, size_ - std::min(keep_from, size_));
  if (tail_.size() > 2 * needed) tail_.erase(0, tail_.size() - needed);
}

std::string OutputBuffer::head_and_tail() const {
  return head_ + tail_.substr(tail_.size() - std::min(tail_limit_, tail_.size()));
}

std::array<OutputBuffer::Span, 2> OutputBuffer::since(size_t offset) const {
  auto rest_of = [&](size_t start, std::string_view part) {
    const size_t skipped = std::clamp(offset, start, start + part.size()) - start;
    return Span{start + skipped, part.substr(skipped)};
  };
  return {rest_of(0, head_), rest_of(size_ - tail_.size(), tail_)};
}

}  // namespace dsec::guest
