#pragma once

#include <limits>
#include <memory>
#include <string_view>

#include "base/result.h"
#include "guest/transfer/regular_file.h"
#include "wire/blocking_link.h"

// A run of `data` frames and its `end`, as a stream of bytes. A broken link is a platform fault
// with no errno, so that it is never taken for a file's error.
namespace dsec::guest {

class DataReceiver {
 public:
  explicit DataReceiver(wire::BlockingLink& link) : link_(link) {}

  // Up to `limit` bytes, valid until the next call. Empty after the `end` frame.
  Result<std::string_view> read(size_t limit = std::numeric_limits<size_t>::max());

 private:
  wire::BlockingLink& link_;
  wire::Frame frame_;
  std::string_view unread_;
  bool ended_ = false;
};

// Sends the call's `ok` just before the first frame, so that an error which comes early still
// stands for the whole reply.
class DataSender {
 public:
  explicit DataSender(wire::BlockingLink& link);

  Result<> write(std::string_view bytes);
  Result<> write_zeros(size_t count);

  // Sends the rest of `file`, and gives the count of those bytes.
  Result<size_t> write_file(RegularFile& file);

  Result<> finish();

 private:
  Result<std::span<char>> free_space();
  Result<> flush();

  wire::BlockingLink& link_;
  std::unique_ptr<char[]> buffer_;
  size_t used_ = 0;
  bool started_ = false;
};

}  // namespace dsec::guest
