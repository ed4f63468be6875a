#pragma once

#include <utility>

#include "async/stream.h"

namespace dsec {

// A writer waits while this much is unread.
inline constexpr size_t pipe_capacity = 256 * KiB;

// Two ends that act as a pair of sockets does, with no descriptors or system calls. Both belong to
// one event loop.
std::pair<std::unique_ptr<Duplex>, std::unique_ptr<Duplex>> make_memory_pipe();

}  // namespace dsec
