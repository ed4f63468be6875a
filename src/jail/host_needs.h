#pragma once

#include <string>

#include "base/result.h"

// What a server cannot do without, and a user or a container may lack. Each failure says how to
// get it.
namespace dsec::jail {

Result<> check_privileges();

// That sandboxes' disks can be files in `state_dir`.
Result<> check_can_hold_disks(const std::string& state_dir);

}  // namespace dsec::jail
