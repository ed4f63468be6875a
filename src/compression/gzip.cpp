#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>

#include "compression/format.h"

namespace dsec::compression {
namespace {

class GzipCodec final : public Codec {
 public:
  GzipCodec() : Codec("gzip") {
    constexpr int gzip_framing = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_framing) != Z_OK) throw std::bad_alloc();
  }
  ~GzipCodec() override { inflateEnd(&stream_); }

  Result<size_t> decode(std::string_view& packed, std::span<char> plain) override {
    if (has_failed()) return failure();
    if (status_ == Z_STREAM_END) {
      // Another member may follow, or the zeros with which some tools pad their output.
      packed.remove_prefix(std::min(packed.find_first_not_of('\0'), packed.size()));
      if (packed.empty()) return 0;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = static_cast<uInt>(packed.size());
    stream_.next_out = reinterpret_cast<Bytef*>(plain.data());
    stream_.avail_out = static_cast<uInt>(plain.size());
    // A fault waits for the next call, so a reader that stops at a tar's end is spared the trailer.
    status_ = inflate(&stream_, Z_NO_FLUSH);
    packed.remove_prefix(packed.size() - stream_.avail_in);
    return plain.size() - stream_.avail_out;
  }

  Result<> finish() override {
    if (has_failed()) return failure();
    if (status_ != Z_STREAM_END) return truncated();
    return {};
  }

 private:
  bool has_failed() const { return status_ != Z_OK && status_ != Z_STREAM_END; }

  Failure failure() {
    if (status_ == Z_MEM_ERROR) return out_of_memory();
    return corrupt(stream_.msg != nullptr ? stream_.msg : zError(status_));
  }

  z_stream stream_{};
  int status_ = Z_OK;
};

}  // namespace

constinit const Format gzip_format = {
    .has_mark = [](std::string_view start) { return start.starts_with("\x1F\x8B\x08"); },
    .make_codec = []() -> std::unique_ptr<Codec> { return std::make_unique<GzipCodec>(); }};

}  // namespace dsec::compression
