#pragma once

#include <string>

#include "base/result.h"

namespace dsec::backends {

// A tar that, unpacked in a Linux system's root, has systemd start dsec-guest at each boot.
std::string guest_files_tar();

// A full VM has that tar as a read-only disk with this serial number.
inline constexpr const char* guest_files_serial = "dsec-guest";

// For a root shell in such a machine.
std::string command_that_adds_the_guest();

// A disk for cloud-init's NoCloud source. Its vendor data is that command. Blocking.
Result<std::string> cloud_init_seed(const std::string& user_data);

}  // namespace dsec::backends
