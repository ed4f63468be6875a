#pragma once

#include <fcntl.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

// Blocking file calls. `dir` is a directory's descriptor or AT_FDCWD. All open close-on-exec.
namespace dsec {

Result<Fd> open_at(int dir, const std::string& path, int flags, mode_t mode = 0);
Result<Fd> open_dir(int dir, const std::string& path);

// openat2 with RESOLVE_* flags, for paths that someone untrusted can influence.
Result<Fd> open_resolved(int dir, const std::string& path, int flags, uint64_t resolve,
                         mode_t mode = 0);

// Succeeds if it exists.
Result<> make_dir(int dir, const std::string& path, mode_t mode = 0755);

// Names in no order, without "." and "..". `type`, a DT_* value, needs a file system that reports
// types, as the kernel's own do.
Result<std::vector<std::string>> list_names(int dir, const std::string& path, int type = 0);

Result<> write_all(int fd, std::string_view bytes);

// Reads until the end; more than `limit` bytes is an error.
Result<std::string> read_all(int fd, size_t limit);
Result<std::string> read_file(int dir, const std::string& path, size_t limit = size_t{16} << 20);

// One write to a file that exists, as the kernel's control files want it.
Result<> write_control(int dir, const std::string& path, std::string_view value);

// Creates or truncates.
Result<> write_file(int dir, const std::string& path, std::string_view bytes, mode_t mode = 0644);

// After a crash the file is either as it was or whole.
Result<> replace_file(int dir, const std::string& path, std::string_view bytes, mode_t mode);

// A path that names what `fd` refers to.
std::string path_of(int fd);

}  // namespace dsec
