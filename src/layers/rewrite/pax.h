#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "layers/erofs/inode.h"

// Headers of a pax archive. libarchive's writer will not do: it escapes the names of xattrs, which
// no reader undoes, and it misstates times before 1970.
namespace dsec::layers {

inline constexpr uint64_t tar_block_size = 512;
inline constexpr uint64_t tar_end_size = 2 * tar_block_size;  // of zeros

// The blocks that go before `attributes.size` bytes of contents. `records` are further pax records.
std::string pax_header(std::string_view path, const erofs::Attributes& attributes,
                       StringMap records = {});

// Unpackers apply a link's attributes to the file, so they must be the file's.
std::string pax_hard_link(std::string_view path, std::string_view target,
                          erofs::Attributes attributes);

// The zeros that follow contents of this size.
std::string tar_padding(uint64_t size);

}  // namespace dsec::layers
