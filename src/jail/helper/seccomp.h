#pragma once

#include "base/result.h"

namespace dsec::jail {

// Installs the policy of syscall_policy.h in the spawner. Cells inherit it, which costs them
// nothing. It does not set no_new_privs, so setuid programs work.
Result<> install_seccomp_filters();

}  // namespace dsec::jail
