#pragma once

#include <cstdint>

namespace dsec::api::dashboard {

// No sandbox may ever be served there: a tab that is open would hand it a token.
inline constexpr uint16_t usual_port = 7479;

}  // namespace dsec::api::dashboard
