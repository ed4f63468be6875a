#pragma once

#include <cstdint>
#include <string_view>

#include "base/result.h"
#include "layers/erofs/tree.h"

namespace dsec::layers::erofs {

// Reads what `encode_metadata` wrote into an empty tree. Its files' chunks then lie within data of
// `data_size` bytes. The bytes are untrusted: the work is bounded by their count, and the files'
// contents by `data_size`.
Result<> decode_metadata(std::string_view metadata, uint64_t data_size, Tree& tree);

}  // namespace dsec::layers::erofs
