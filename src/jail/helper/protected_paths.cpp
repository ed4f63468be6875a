#include "jail/helper/protected_paths.h"

namespace dsec::jail {

Result<> protect_paths(const Fd&, const ProtectedPaths& paths) {
  if (paths.empty()) return {};
  return platform_fault("UNWRITTEN");
}

}  // namespace dsec::jail
