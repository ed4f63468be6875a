#pragma once

namespace dsec::shim {

// With this in its environment, QEMU exits when the host cannot store a write to a disk. By itself
// it can only stand still, or tell a guest whose kernel drops the data and tells no program.
inline constexpr const char* exit_on_failed_write = "DSEC_EXIT_ON_FAILED_WRITE";

}  // namespace dsec::shim
