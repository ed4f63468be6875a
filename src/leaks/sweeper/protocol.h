#pragma once

#include <string_view>

// The server runs `dsec-sweep MODE WORKDIR KEEP...` in a sandbox. It prints each leak's kind, path
// and detail, each ended by a NUL byte, or else a message on standard error.
namespace dsec::leaks {

inline constexpr std::string_view audit_mode = "audit";
inline constexpr std::string_view scrub_mode = "scrub";

inline constexpr int exit_refused = 2;      // the files or the limits are at fault
inline constexpr int exit_read_failed = 3;  // the platform is

}  // namespace dsec::leaks
