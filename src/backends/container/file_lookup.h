#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "base/fd.h"
#include "layers/erofs/inode.h"

// Finding a sandbox's files from outside. Nothing here follows a link. Paths are as "/a/b", and the
// root's is empty.
namespace dsec::backends {

// Opens a directory.
Result<Fd> open_beneath(const Fd& root, const std::string& path);

Result<struct stat> status_of(const Fd& dir, const std::string& name);
// Its mode is 0 if there is no such file, or `dir` is closed.
Result<struct stat> status_if_any(const Fd& dir, const std::string& name);

// In order, so that the same tree gives the same layer.
Result<std::vector<std::string>> sorted_names(const Fd& dir);

bool is_whiteout(const struct stat& status);
// Overlayfs's note on a directory, such as "opaque". Empty if there is none.
std::string overlay_mark(const layers::erofs::Attributes& attributes, std::string_view name);

bool is_mount_point(std::string_view path);
Failure too_deep(std::string_view path);

// What a layer cannot hold is the sandbox's doing, not the caller's.
template <class T>
Result<T> blamed_on_sandbox(Result<T> result) {
  if (!result && result.error().code == ErrorCode::invalid_request)
    result.error().cause = Cause::sandbox;
  return result;
}

}  // namespace dsec::backends
