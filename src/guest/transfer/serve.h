#pragma once

#include <sys/types.h>

#include "wire/blocking_link.h"

// File and port calls. Each runs in a process of its own inside the sandbox's limits, so it may
// block, and what it writes is charged to the sandbox.
namespace dsec::guest {

struct Owner {
  uid_t uid = 0;
  gid_t gid = 0;
};

// Answers a call from `stat` to `upload`, errors included. The process already has the rights and
// the working directory that the call should have. New files and directories go to `owner`.
void serve_file_call(wire::BlockingLink& link, wire::FrameType type, const FileRequest& request,
                     Owner owner);

// Answers `connect`, then relays until both directions have ended.
void serve_port(wire::BlockingLink& link, const wire::PortRequest& request);

}  // namespace dsec::guest
