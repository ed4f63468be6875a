#include <lzma.h>

#include <new>

#include "base/text.h"
#include "base/units.h"
#include "compression/format.h"

namespace dsec::compression {
namespace {

constexpr std::string_view xz_mark("\3757zXZ\0", 6);

// Four times that of `xz -9`. A stream may ask for up to 4 GiB.
constexpr uint64_t largest_dictionary = 256 * MiB;
// The rest of a decoder takes far less than this, and the next size of dictionary is 384 MiB.
constexpr uint64_t most_memory = largest_dictionary + MiB;

class XzCodec final : public Codec {
 public:
  XzCodec() : Codec("xz") {
    if (lzma_stream_decoder(&stream_, most_memory, LZMA_CONCATENATED) != LZMA_OK)
      throw std::bad_alloc();
  }
  ~XzCodec() override { lzma_end(&stream_); }

  Result<size_t> decode(std::string_view& packed, std::span<char> plain) override {
    stream_.next_in = reinterpret_cast<const uint8_t*>(packed.data());
    stream_.avail_in = packed.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(plain.data());
    stream_.avail_out = plain.size();
    if (const lzma_ret status = lzma_code(&stream_, LZMA_RUN); status != LZMA_OK)
      return failure(status);
    packed.remove_prefix(packed.size() - stream_.avail_in);
    return plain.size() - stream_.avail_out;
  }

  Result<> finish() override {
    // A whole stream has no more to give, since its index and footer follow its data.
    stream_.avail_out = 0;
    const lzma_ret status = lzma_code(&stream_, LZMA_FINISH);
    if (status == LZMA_STREAM_END) return {};
    return status == LZMA_OK || status == LZMA_BUF_ERROR ? truncated() : failure(status);
  }

 private:
  Failure failure(lzma_ret status) {
    if (status == LZMA_MEM_ERROR) return out_of_memory();
    if (status != LZMA_MEMLIMIT_ERROR) return corrupt();
    return invalid_request(concat("the xz stream's dictionary is over ", largest_dictionary / MiB,
                                  " MiB; compress it again with a smaller one, as `xz -9` does"));
  }

  lzma_stream stream_{};
};

}  // namespace

constinit const Format xz_format = {
    .has_mark = [](std::string_view start) { return start.starts_with(xz_mark); },
    .make_codec = []() -> std::unique_ptr<Codec> { return std::make_unique<XzCodec>(); }};

}  // namespace dsec::compression
