#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "layers/erofs/inode.h"

namespace dsec::layers::erofs {

// A directory's contents: its entries in byte order, in blocks of which the last may be short.
std::string encode_directory(const Inode& directory,
                             const std::function<uint64_t(const Inode&)>& nid_of);

}  // namespace dsec::layers::erofs
