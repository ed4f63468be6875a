#include "layers/positioned_io.h"

#include <unistd.h>

#include "base/syscall.h"

namespace dsec::layers {

Result<size_t> read_at(int fd, uint64_t offset, std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const std::span<char> rest = buffer.subspan(filled);
    const auto position = static_cast<off_t>(offset + filled);
    DSEC_ASSIGN(const ssize_t count,
                DSEC_SYS("read", pread(fd, rest.data(), rest.size(), position)));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

Result<> write_sparsely_at(int fd, uint64_t offset, std::string_view bytes) {
  if (bytes.find_first_not_of('\0') == std::string_view::npos) return {};
  while (!bytes.empty()) {
    const auto position = static_cast<off_t>(offset);
    DSEC_ASSIGN(const ssize_t count,
                DSEC_SYS("write", pwrite(fd, bytes.data(), bytes.size(), position)));
    bytes.remove_prefix(count);
    offset += count;
  }
  return {};
}

}  // namespace dsec::layers
