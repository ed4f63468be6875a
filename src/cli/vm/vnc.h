#pragma once

#include <string>

#include "base/result.h"

namespace dsec::cli {

struct VncOptions {
  std::string sandbox;
  std::string listen = "127.0.0.1:5900";
};

// Until it is interrupted.
Result<int> run_vnc(const VncOptions& options);

}  // namespace dsec::cli
