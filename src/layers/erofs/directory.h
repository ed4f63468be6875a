#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "layers/erofs/inode.h"

namespace dsec::layers::erofs {

// A directory's contents: its entries in byte order, in blocks of which the last may be short.
std::string encode_directory(const Inode& directory,
                             const std::function<uint64_t(const Inode&)>& nid_of);

struct ListedName {
  std::string_view name;
  uint64_t nid = 0;
};

// The entries but for "." and "..". Their names point into `contents`.
Result<std::vector<ListedName>> decode_directory(std::string_view contents);

}  // namespace dsec::layers::erofs
