#pragma once

#include <cstdint>

#include "base/result.h"

namespace dsec::jail {

// Each process and each thread takes one.
struct HostPids {
  int64_t total = 0;
  int64_t used = 0;
};

Result<HostPids> read_host_pids();

}  // namespace dsec::jail
