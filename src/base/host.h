#pragma once

#include <cstdint>
#include <string>

namespace dsec {

std::string host_name();
int64_t host_memory_bytes();

}  // namespace dsec
