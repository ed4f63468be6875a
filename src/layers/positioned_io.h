#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/result.h"

namespace dsec::layers {

// Fills `buffer` unless the file ends first, and gives the count of bytes read.
Result<size_t> read_at(int fd, uint64_t offset, std::span<char> buffer);

// For a range that has not been written before: leaves a hole if `bytes` is all zeros.
Result<> write_sparsely_at(int fd, uint64_t offset, std::string_view bytes);

}  // namespace dsec::layers
