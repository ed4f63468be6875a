#include "jail/host_pids.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace dsec::jail {

Result<HostPids> read_host_pids() {
  HostPids pids = {.total = INT64_MAX};
  for (const char* limit : {"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"}) {
    DSEC_ASSIGN(const std::string text, read_file(AT_FDCWD, limit));
    pids.total = std::min(pids.total, parse_number<int64_t>(trim(text)).value_or(32768));
  }
  // As in "0.20 0.18 0.12 1/80 11206".
  DSEC_ASSIGN(const std::string load, read_file(AT_FDCWD, "/proc/loadavg"));
  const std::string_view tail = std::string_view(load).substr(load.find('/') + 1);
  pids.used = parse_number<int64_t>(tail.substr(0, tail.find(' '))).value_or(0);
  return pids;
}

}  // namespace dsec::jail
