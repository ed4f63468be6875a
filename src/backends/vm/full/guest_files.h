#pragma once

#include <string>

namespace dsec::backends {

// A tar that, unpacked in a Linux system's root, has systemd start dsec-guest at each boot.
std::string guest_files_tar();

// A full VM has that tar as a read-only disk with this serial number.
inline constexpr const char* guest_files_serial = "dsec-guest";

}  // namespace dsec::backends
