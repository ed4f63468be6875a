#pragma once

#include <cstdint>
#include <memory>

#include "layers/source/input.h"

namespace dsec::layers {

enum class Compression : uint8_t { none, gzip, zstd, xz, bzip2 };

// Judged by the first bytes, since names and media types are often wrong.
inline constexpr size_t compression_mark_size = 10;
Compression compression_of(std::string_view start);
Result<Compression> compression_of(const Extent& extent);

// Reads from `source`, which must outlive it. A stream that is cut short, or fails its checksum,
// gives an error and never a clean end.
std::unique_ptr<Input> decompress(Input& source, Compression compression);

}  // namespace dsec::layers
