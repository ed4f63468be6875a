#include "xz/decoder.h"

#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace dsec::xz {
namespace {

// Four times that of `xz -9`.
constexpr uint64_t largest_dictionary = 256 * MiB;
// The rest of a decoder takes far less than this, and the next size of dictionary is 384 MiB.
constexpr uint64_t most_memory = largest_dictionary + MiB;

}  // namespace

Decoder::Decoder(Source source)
    : source_(std::move(source)),
      status_(lzma_stream_decoder(&stream_, most_memory, LZMA_CONCATENATED)),
      buffer_(128 * KiB, '\0') {}

Decoder::~Decoder() { lzma_end(&stream_); }

Result<std::string_view> Decoder::next() {
  while (status_ == LZMA_OK) {
    if (stream_.avail_in == 0 && !has_read_all_) {
      DSEC_ASSIGN(const std::string_view bytes, source_());
      stream_.next_in = reinterpret_cast<const uint8_t*>(bytes.data());
      stream_.avail_in = bytes.size();
      has_read_all_ = bytes.empty();
    }
    stream_.next_out = reinterpret_cast<uint8_t*>(buffer_.data());
    stream_.avail_out = buffer_.size();
    status_ = lzma_code(&stream_, has_read_all_ ? LZMA_FINISH : LZMA_RUN);
    const size_t count = buffer_.size() - stream_.avail_out;
    if (count > 0 && !has_failed()) return std::string_view(buffer_).substr(0, count);
  }
  if (has_failed()) return failure();
  return std::string_view();
}

Failure Decoder::failure() const {
  if (status_ == LZMA_MEM_ERROR) return system_failure("unpack an xz stream", ENOMEM);
  if (status_ == LZMA_BUF_ERROR) return invalid_request("the xz stream is truncated");
  if (status_ != LZMA_MEMLIMIT_ERROR) return invalid_request("the xz stream is corrupt");
  return invalid_request(concat("the xz stream's dictionary is over ", largest_dictionary / MiB,
                                " MiB; compress it again with a smaller one, as `xz -9` does"));
}

}  // namespace dsec::xz
