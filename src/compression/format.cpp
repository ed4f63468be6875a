#include "compression/format.h"

namespace dsec::compression {

const Format* format_of(std::string_view start) {
  for (const Format* format : {&bzip2_format, &gzip_format, &xz_format, &zstd_format}) {
    if (format->has_mark(start.substr(0, mark_size))) return format;
  }
  return nullptr;
}

}  // namespace dsec::compression
