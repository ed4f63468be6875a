#pragma once

#include <lzma.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace dsec::xz {

inline constexpr std::string_view magic("\3757zXZ\0", 6);

// Unpacks xz in bounded memory. libarchive takes as much as a stream asks for, which is up to 4
// GiB.
class Decoder {
 public:
  // Its bytes are valid until it is next called, and empty at the end.
  using Source = std::function<Result<std::string_view>()>;

  explicit Decoder(Source source);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  // As a Source. A stream that is cut short or corrupt gives an error, and never a clean end.
  Result<std::string_view> next();

  // Whether that is why `next` failed.
  bool is_damaged() const {
    return has_failed() && status_ != LZMA_MEMLIMIT_ERROR && status_ != LZMA_MEM_ERROR;
  }

 private:
  bool has_failed() const { return status_ != LZMA_OK && status_ != LZMA_STREAM_END; }
  Failure failure() const;

  Source source_;
  lzma_stream stream_{};
  lzma_ret status_;
  bool has_read_all_ = false;
  std::string buffer_;
};

}  // namespace dsec::xz
