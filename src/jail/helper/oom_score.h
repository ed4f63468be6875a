#pragma once

#include "base/file.h"

namespace dsec::jail {

// When the host must kill, a sandbox's process is a smaller loss than the server or a helper. The
// score counts as a share of the memory at stake, so only the highest outweighs any helper's size.
inline Result<> offer_self_to_oom_killer() {
  return write_control(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
}

}  // namespace dsec::jail
