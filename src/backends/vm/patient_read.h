#pragma once

#include <poll.h>

#include "backends/vm/sparse_files.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"

namespace dsec::backends {

inline constexpr int patience_check_ms = 50;

// Appends between 1 and `most` bytes of a non-blocking socket's. Its end is the error ECONNRESET.
inline Result<> read_patiently(const Fd& socket, size_t most, std::string& into,
                               const MayGoOn& may_wait) {
  pollfd request = {.fd = socket.get(), .events = POLLIN};
  for (int ready = 0; ready == 0;) {
    DSEC_TRY(may_wait());
    DSEC_ASSIGN(ready, DSEC_SYS("poll", poll(&request, 1, patience_check_ms)));
  }
  const size_t before = into.size();
  into.resize(before + most);
  const ssize_t count = DSEC_SYS("read", read(socket.get(), &into[before], most)).value_or(0);
  into.resize(before + count);
  return count > 0 ? Result<>() : system_failure("hear from the machine", ECONNRESET);
}

// To a non-blocking socket or pipe. It asks `may_wait` only while there is no room.
inline Result<> write_patiently(const Fd& to, std::string_view bytes, const MayGoOn& may_wait) {
  pollfd request = {.fd = to.get(), .events = POLLOUT};
  while (!bytes.empty()) {
    const Result<ssize_t> count =
        DSEC_SYS("send to the machine", write(to.get(), bytes.data(), bytes.size()));
    if (failed_with(count, EAGAIN)) {
      DSEC_TRY(may_wait());
      poll(&request, 1, patience_check_ms);
      continue;
    }
    DSEC_TRY(count);
    bytes.remove_prefix(*count);
  }
  return {};
}

// `may_wait`, until `seconds` from now. What takes longer is blamed on the sandbox.
inline MayGoOn for_at_most(int64_t seconds, MayGoOn may_wait) {
  return [seconds, may_wait = std::move(may_wait),
          give_up = after_seconds(static_cast<double>(seconds))] {
    if (Clock::now() < give_up) return may_wait();
    return Result<>(caused_by(
        Cause::sandbox, system_failure(concat("wait ", seconds, " s for the machine"), ETIMEDOUT)));
  };
}

}  // namespace dsec::backends
