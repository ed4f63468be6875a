#pragma once

#include <cstdint>

namespace dsec {

// A sandbox has the user and group ids below this.
inline constexpr uint32_t sandbox_id_count = 0x7F000000;

}  // namespace dsec
