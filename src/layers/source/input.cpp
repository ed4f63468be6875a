#include "layers/source/input.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/positioned_io.h"

namespace dsec::layers {

Result<std::string> Extent::head(size_t count) const {
  std::string bytes(std::min(count, size), '\0');
  DSEC_ASSIGN(const size_t filled, read_at(file->get(), offset, bytes));
  bytes.resize(filled);
  return bytes;
}

Result<Extent> open_extent(const std::string& path) {
  // Opening a FIFO or a device for reading would block, or act on it.
  const auto handle = open_at(AT_FDCWD, path, O_PATH);
  if (!handle) return invalid_request(handle.error().message);
  struct stat status{};
  DSEC_TRY(DSEC_SYS("stat", fstat(handle->get(), &status)));
  if (!S_ISREG(status.st_mode)) {
    const char* kind = S_ISFIFO(status.st_mode) ? " is a FIFO, " : " is ";
    return invalid_request(concat(quote(path), kind, "not a regular file"));
  }
  DSEC_ASSIGN(Fd file, open_at(AT_FDCWD, path_of(handle->get()), O_RDONLY));
  return Extent{.file = std::make_shared<const Fd>(std::move(file)),
                .size = static_cast<uint64_t>(status.st_size)};
}

ExtentInput::ExtentInput(Extent extent, OnRead on_read)
    : extent_(std::move(extent)), on_read_(std::move(on_read)) {}

Result<std::string_view> ExtentInput::next() {
  buffer_.resize(std::min(128 * KiB, extent_.size - position_));
  DSEC_ASSIGN(const size_t filled,
              read_at(extent_.file->get(), extent_.offset + position_, buffer_));
  if (filled < buffer_.size()) return invalid_request("the file was truncated while it was read");
  position_ += filled;
  DSEC_TRY(on_read_(position_));
  return buffer_;
}

uint64_t ExtentInput::skip(uint64_t count) {
  count = std::min(count, extent_.size - position_);
  position_ += count;
  return count;
}

Result<std::string_view> HashingInput::next() {
  DSEC_ASSIGN(const std::string_view bytes, source_->next());
  hasher_.add(bytes);
  return bytes;
}

}  // namespace dsec::layers
