#pragma once

#include <span>
#include <utility>

#include "base/fd.h"
#include "base/result.h"

namespace dsec {

// The read end, then the write end. Both close on exec.
Result<std::pair<Fd, Fd>> make_pipe(int flags = 0);
Result<std::pair<Fd, Fd>> make_socket_pair(int type);

Result<> set_non_blocking(int fd);

// Gives each `first` the number `second`, open across exec, and closes every other descriptor.
// `report` stays open if this fails, perhaps under a new number; on success it is closed too,
// unless `keep_report`. For a child between fork and exec: any Fd objects are stale afterwards.
Result<> keep_only_descriptors(std::span<const std::pair<int, int>> moves, int& report,
                               bool keep_report = false);

}  // namespace dsec
