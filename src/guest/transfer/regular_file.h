#pragma once

#include <sys/stat.h>

#include <span>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::guest {

// A file open for reading that is sure to end: never a FIFO or a device.
class RegularFile {
 public:
  // `flags` is 0 or O_NOFOLLOW. Errors, here and later, call the file `shown`.
  static Result<RegularFile> open(int dir, const std::string& path, int flags, std::string shown);

  // 0 at the end. What was appended after the open is left out, so no writer can keep a reader
  // busy.
  Result<size_t> read(std::span<char> buffer);

  // Writes the rest to `fd`.
  Result<> copy_to(int fd);

  const struct stat& status() const { return status_; }

  // Its size says nothing about its content, as in /proc.
  bool is_generated() const { return is_generated_; }

 private:
  RegularFile() = default;

  Fd fd_;
  std::string shown_;
  struct stat status_ = {};
  bool is_generated_ = false;
  size_t remaining_ = 0;
};

// Refuses anything but a regular file, and says what it is instead.
Result<> require_regular(const struct stat& status, std::string_view verb, std::string_view shown);

// Whether the kernel makes up this file system's content.
bool is_on_kernel_filesystem(int fd);

}  // namespace dsec::guest
