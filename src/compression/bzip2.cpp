#include <bzlib.h>

#include <utility>

#include "compression/format.h"

namespace dsec::compression {
namespace {

// "BZh", the size of a block, and then the mark of a block or of the stream's end.
bool has_bzip2_mark(std::string_view start) {
  if (start.size() < mark_size || !start.starts_with("BZh")) return false;
  if (start[3] < '1' || start[3] > '9') return false;
  return start.ends_with("1AY&SY") || start.ends_with("\x17\x72\x45\x38\x50\x90");
}

class Bzip2Codec final : public Codec {
 public:
  Bzip2Codec() : Codec("bzip2") {}
  ~Bzip2Codec() override { leave_stream(); }

  Result<size_t> decode(std::string_view& packed, std::span<char> plain) override {
    if (is_past_last_stream_) {
      packed = {};
      return 0;
    }
    if (!is_inside_stream_ && BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) return out_of_memory();
    is_inside_stream_ = true;
    stream_.next_in = const_cast<char*>(packed.data());
    stream_.avail_in = static_cast<unsigned>(packed.size());
    stream_.next_out = plain.data();
    stream_.avail_out = static_cast<unsigned>(plain.size());
    const int status = BZ2_bzDecompress(&stream_);
    if (status == BZ_MEM_ERROR) return out_of_memory();
    // As `bzip2 -d` does, it ignores what follows a stream and is not another.
    is_past_last_stream_ = status == BZ_DATA_ERROR_MAGIC;
    if (status != BZ_OK && status != BZ_STREAM_END && !is_past_last_stream_) return corrupt();
    packed.remove_prefix(packed.size() - stream_.avail_in);
    const size_t count = plain.size() - stream_.avail_out;
    if (status != BZ_OK) leave_stream();
    return count;
  }

  Result<> finish() override {
    if (is_inside_stream_) return truncated();
    return {};
  }

 private:
  void leave_stream() {
    if (std::exchange(is_inside_stream_, false)) BZ2_bzDecompressEnd(&stream_);
  }

  bz_stream stream_{};
  bool is_inside_stream_ = false;
  bool is_past_last_stream_ = false;
};

}  // namespace

constinit const Format bzip2_format = {
    .has_mark = has_bzip2_mark,
    .make_codec = []() -> std::unique_ptr<Codec> { return std::make_unique<Bzip2Codec>(); }};

}  // namespace dsec::compression
