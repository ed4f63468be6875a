#pragma once

#include <sys/socket.h>

#include <functional>

#include "wire/blocking_link.h"
#include "wire/mux.h"

// The machine's end of its link, which a microVM and a full VM have in common.
namespace dsec::machine {

// Carries the node's connections over the virtio port, until `until`, which may be -1, is readable.
void carry_calls(Fd port, wire::Mux::Connect connect, int until);

// A connection that a process of its own serves. `answer` replies itself, unless it fails.
using Answer = std::function<Result<>(wire::BlockingLink& link, wire::FrameType type)>;
Result<Fd> start_answering(const Answer& answer);

// All of a `wake` but its last reply: it sets the clock, and reseeds the kernel.
Result<> take_time_and_seed(wire::BlockingLink& link);

Failure unknown_call(wire::FrameType type);

// Calls `bind` or `connect` on a new non-blocking socket.
Result<Fd> at_socket(std::string_view path, int (*call)(int, const sockaddr*, socklen_t));

}  // namespace dsec::machine
