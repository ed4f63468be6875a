#include "guest/transfer/data_frames.h"

#include <algorithm>

namespace dsec::guest {
namespace {

// Fits the CPU's cache, and the smallest memory limit.
constexpr size_t frame_size = 256 * KiB;
static_assert(frame_size <= wire::max_data_payload);

Result<> on_link(const Result<>& result) {
  if (result) return {};
  return platform_fault("the transfer was cut off: " + result.error().message);
}

}  // namespace

Result<std::string_view> DataReceiver::read(size_t limit) {
  while (unread_.empty() && !ended_) {
    DSEC_TRY(on_link(link_.receive(frame_)));
    if (frame_.type == wire::FrameType::data) {
      unread_ = frame_.payload;
    } else if (frame_.type == wire::FrameType::end) {
      ended_ = true;
    } else {
      return platform_fault("the transfer was cut off by a frame that is not data");
    }
  }
  const std::string_view bytes = unread_.substr(0, limit);
  unread_.remove_prefix(bytes.size());
  return bytes;
}

DataSender::DataSender(wire::BlockingLink& link)
    : link_(link), buffer_(std::make_unique_for_overwrite<char[]>(frame_size)) {}

Result<> DataSender::write(std::string_view bytes) {
  while (!bytes.empty()) {
    DSEC_ASSIGN(const std::span<char> space, free_space());
    const size_t count = bytes.copy(space.data(), space.size());
    used_ += count;
    bytes.remove_prefix(count);
  }
  return {};
}

Result<> DataSender::write_zeros(size_t count) {
  while (count > 0) {
    DSEC_ASSIGN(const std::span<char> space, free_space());
    const size_t step = std::min(count, space.size());
    std::fill_n(space.data(), step, '\0');
    used_ += step;
    count -= step;
  }
  return {};
}

Result<size_t> DataSender::write_file(RegularFile& file) {
  for (size_t total = 0;;) {
    DSEC_ASSIGN(const std::span<char> space, free_space());
    DSEC_ASSIGN(const size_t count, file.read(space));
    if (count == 0) return total;
    used_ += count;
    total += count;
  }
}

Result<> DataSender::finish() {
  DSEC_TRY(flush());
  return on_link(link_.send(wire::FrameType::end));
}

Result<std::span<char>> DataSender::free_space() {
  if (used_ == frame_size) DSEC_TRY(flush());
  return std::span(buffer_.get(), frame_size).subspan(used_);
}

Result<> DataSender::flush() {
  if (!std::exchange(started_, true)) DSEC_TRY(on_link(link_.send(wire::FrameType::ok)));
  if (used_ == 0) return {};
  return on_link(link_.send(wire::FrameType::data, {buffer_.get(), std::exchange(used_, 0)}));
}

}  // namespace dsec::guest
