#pragma once

#include <memory>
#include <string_view>

#include "compression/codec.h"

namespace dsec::compression {

// So many of a stream's first bytes tell its format. Names and media types are often wrong.
inline constexpr size_t mark_size = 10;

struct Format {
  bool (*has_mark)(std::string_view start);
  std::unique_ptr<Codec> (*make_codec)();
};

extern const Format bzip2_format;
extern const Format gzip_format;
extern const Format xz_format;
extern const Format zstd_format;

// Null for a stream that is not compressed.
const Format* format_of(std::string_view start);

}  // namespace dsec::compression
