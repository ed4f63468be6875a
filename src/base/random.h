#pragma once

#include <string>

namespace dsec {

// Unguessable lower-case hex.
std::string random_hex(size_t digits);

}  // namespace dsec
