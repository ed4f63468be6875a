#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "layers/erofs/inode.h"

namespace dsec::layers::erofs {

// The EROFS image of a finished tree. Its regular files lie on one extra device of `data_size`
// bytes, or it has no extra device if that is 0. The same arguments give the same bytes.
// `data_digest` goes into the UUID, by which overlayfs tells its layers apart.
std::string encode_metadata(const Inode& root, uint64_t data_size, std::string_view data_digest);

}  // namespace dsec::layers::erofs
