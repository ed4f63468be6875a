#include "xz/decoder.h"

#include <gtest/gtest.h>

#include "base/units.h"

namespace dsec::xz {
namespace {

std::string packed(std::string_view bytes) {
  std::string out(lzma_stream_buffer_bound(bytes.size()), '\0');
  size_t size = 0;
  EXPECT_EQ(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, nullptr,
                                    reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                    reinterpret_cast<uint8_t*>(out.data()), &size, out.size()),
            LZMA_OK);
  return out.substr(0, size);
}

// What it holds, or the error's message.
std::string unpacked(std::string_view stream, size_t piece_size = KiB) {
  Decoder decoder([&]() -> Result<std::string_view> {
    const std::string_view piece = stream.substr(0, piece_size);
    stream.remove_prefix(piece.size());
    return piece;
  });
  for (std::string all;;) {
    const Result<std::string_view> bytes = decoder.next();
    EXPECT_EQ(decoder.is_damaged(), !bytes);
    if (!bytes) return bytes.error().message;
    if (bytes->empty()) return all;
    all += *bytes;
  }
}

TEST(XzDecoder, JoinsPaddedStreamsHoweverTheyAreCut) {
  const std::string large(300 * KiB, 'a');
  const std::string stream = packed(large) + std::string(8, '\0') + packed("") + packed("end");
  EXPECT_TRUE(unpacked(stream, 1) == large + "end");
  EXPECT_TRUE(unpacked(stream, stream.size()) == large + "end");
}

TEST(XzDecoder, DamageIsNeverACleanEnd) {
  std::string stream = packed("some text");
  for (size_t size = 0; size < stream.size(); ++size)
    EXPECT_EQ(unpacked(stream.substr(0, size)), "the xz stream is truncated") << size;
  stream.at(stream.find("text")) = 'n';
  EXPECT_EQ(unpacked(stream), "the xz stream is corrupt");
}

TEST(XzDecoder, PassesOnItsSourcesError) {
  Decoder decoder([]() -> Result<std::string_view> { return platform_fault("unreadable"); });
  const Result<std::string_view> bytes = decoder.next();
  ASSERT_FALSE(bytes);
  EXPECT_EQ(bytes.error().message, "unreadable");
  EXPECT_FALSE(decoder.is_damaged());
}

}  // namespace
}  // namespace dsec::xz
