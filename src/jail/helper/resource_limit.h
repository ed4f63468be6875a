#pragma once

#include <sys/resource.h>

#include <algorithm>

#include "base/syscall.h"

namespace dsec::jail {

// Neither goes above the hard limit that the process has.
inline Result<> set_limit(__rlimit_resource resource, rlim_t soft, rlim_t hard) {
  rlimit limit{};
  DSEC_TRY(DSEC_SYS("getrlimit", getrlimit(resource, &limit)));
  limit.rlim_max = std::min(limit.rlim_max, hard);
  limit.rlim_cur = std::min(limit.rlim_max, soft);
  DSEC_TRY(DSEC_SYS("setrlimit", setrlimit(resource, &limit)));
  return {};
}

}  // namespace dsec::jail
