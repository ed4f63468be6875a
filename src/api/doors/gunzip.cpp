#include "api/doors/gunzip.h"

#include <zlib.h>

#include <algorithm>

namespace dsec::api {
namespace {

class Gunzip final : public ByteSource {
 public:
  explicit Gunzip(ByteSource& packed) : packed_(packed) {
    constexpr int with_gzip_header = 16;
    inflateInit2(&stream_, MAX_WBITS + with_gzip_header);
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() override { inflateEnd(&stream_); }

  Task<Result<size_t>> read(std::span<char> buffer) override {
    const auto room = static_cast<uInt>(std::min(buffer.size(), MiB));
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = room;
    while (room > 0 && stream_.avail_out == room) {
      if (stream_.avail_in == 0 && !may_have_more_) {
        DSEC_CO_ASSIGN(const size_t count, co_await packed_.read(input_));
        if (count == 0 && is_between_members_) break;
        if (count == 0) co_return invalid_request("the gzip data is cut short");
        stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
        stream_.avail_in = static_cast<uInt>(count);
      }
      if (is_between_members_) inflateReset(&stream_);
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        co_return invalid_request("the gzip data is damaged");
      is_between_members_ = status == Z_STREAM_END;
      may_have_more_ = !is_between_members_ && stream_.avail_out == 0;
    }
    co_return room - stream_.avail_out;
  }

 private:
  ByteSource& packed_;
  std::string input_ = std::string(64 * KiB, '\0');
  z_stream stream_ = {};
  bool is_between_members_ = false;
  bool may_have_more_ = false;  // from the input that it has taken already
};

}  // namespace

std::unique_ptr<ByteSource> gunzip(ByteSource& packed) { return std::make_unique<Gunzip>(packed); }

}  // namespace dsec::api
