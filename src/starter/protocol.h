#pragma once

#include <sched.h>

#include <cstdint>

// A starter is the first process of an FnCall slot. For each call it forks a child, which waits
// inside that call's root. It ends with its server, so this protocol has no versions.
//
// On one SOCK_SEQPACKET socket, the server sends two Orders for each call:
//   1. with the root directory. The child answers `ready`.
//   2. with stdin, stdout, stderr and perhaps a command. The starter answers `ended` once the child
//      has exited and no other process of the call is left.
// A command is a file: the count of arguments in decimal, the arguments, then the environment, each
// ended by a NUL.
namespace dsec::starter {

inline constexpr int socket_number = 3;
inline constexpr const char* workdir = "/sandbox";

struct Order {
  cpu_set_t cpus;  // for whoever reads it
};

enum class Event : int32_t { ready, ended, failed, cannot_execute };

struct Report {
  Event event;
  int32_t number;  // a wait status after `ended`, else an errno
  int64_t peak_kib;
  int64_t monotonic_ns;
};

}  // namespace dsec::starter
