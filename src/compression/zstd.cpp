#include <zstd.h>
#include <zstd_errors.h>

#include <bit>
#include <new>

#include "base/text.h"
#include "base/units.h"
#include "compression/format.h"

namespace dsec::compression {
namespace {

// That of `zstd --long` and `zstd --ultra -22`, and the most that `zstd -d` takes by default.
constexpr uint64_t largest_window = 128 * MiB;

bool has_zstd_mark(std::string_view start) {
  const bool is_skippable_frame = start.find("\x2A\x4D\x18") == 1 && (start[0] & 0xF0) == 0x50;
  return start.starts_with("\x28\xB5\x2F\xFD") || is_skippable_frame;
}

class ZstdCodec final : public Codec {
 public:
  ZstdCodec() : Codec("zstd"), context_(ZSTD_createDCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, std::countr_zero(largest_window));
  }
  ~ZstdCodec() override { ZSTD_freeDCtx(context_); }

  Result<size_t> decode(std::string_view& packed, std::span<char> plain) override {
    ZSTD_inBuffer input = {.src = packed.data(), .size = packed.size(), .pos = 0};
    ZSTD_outBuffer output = {.dst = plain.data(), .size = plain.size(), .pos = 0};
    const size_t status = ZSTD_decompressStream(context_, &output, &input);
    if (ZSTD_isError(status) != 0) return failure(ZSTD_getErrorCode(status));
    is_inside_frame_ = status != 0;
    packed.remove_prefix(input.pos);
    return output.pos;
  }

  Result<> finish() override {
    if (is_inside_frame_) return truncated();
    return {};
  }

  bool has_refused_window() const override { return has_refused_window_; }

 private:
  Failure failure(ZSTD_ErrorCode code) {
    if (code == ZSTD_error_memory_allocation) return out_of_memory();
    if (code != ZSTD_error_frameParameter_windowTooLarge) return corrupt(ZSTD_getErrorString(code));
    has_refused_window_ = true;
    return invalid_request(
        concat("the zstd stream's window is over ", largest_window / MiB,
               " MiB; compress it again with a smaller one, as `zstd --long` does"));
  }

  ZSTD_DCtx* context_;
  bool is_inside_frame_ = true;
  bool has_refused_window_ = false;
};

}  // namespace

constinit const Format zstd_format = {
    .has_mark = has_zstd_mark,
    .make_codec = []() -> std::unique_ptr<Codec> { return std::make_unique<ZstdCodec>(); }};

}  // namespace dsec::compression
