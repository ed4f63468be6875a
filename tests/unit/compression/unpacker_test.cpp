#include "compression/unpacker.h"

#include <bzlib.h>
#include <gmock/gmock.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <array>

#include "base/text.h"
#include "base/units.h"

namespace dsec::compression {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;

std::string room_for(const std::string& bytes) { return std::string(2 * bytes.size() + KiB, '\0'); }

std::string in_gzip(std::string bytes) {
  std::string out = room_for(bytes);
  z_stream stream{};
  EXPECT_EQ(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY), Z_OK);
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::string in_zstd(std::string bytes) {
  std::string out = room_for(bytes);
  ZSTD_CCtx* const context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
  out.resize(ZSTD_compress2(context, out.data(), out.size(), bytes.data(), bytes.size()));
  ZSTD_freeCCtx(context);
  return out;
}

std::string in_xz(std::string bytes) {
  std::string out = room_for(bytes);
  size_t size = 0;
  EXPECT_EQ(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, nullptr,
                                    reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                    reinterpret_cast<uint8_t*>(out.data()), &size, out.size()),
            LZMA_OK);
  return out.substr(0, size);
}

std::string in_bzip2(std::string bytes) {
  std::string out = room_for(bytes);
  auto size = static_cast<unsigned>(out.size());
  EXPECT_EQ(BZ2_bzBuffToBuffCompress(out.data(), &size, bytes.data(),
                                     static_cast<unsigned>(bytes.size()), 1, 0, 0),
            BZ_OK);
  return out.substr(0, size);
}

struct Packer {
  std::string_view name;
  std::string (*pack)(std::string);
};
constexpr std::array<Packer, 4> packers = {
    {{"gzip", in_gzip}, {"zstd", in_zstd}, {"xz", in_xz}, {"bzip2", in_bzip2}}};

Source pieces_of(std::string_view stream, size_t piece_size = KiB) {
  return [stream, piece_size]() mutable -> Result<std::string_view> {
    const std::string_view piece = stream.substr(0, piece_size);
    stream.remove_prefix(piece.size());
    return piece;
  };
}

// What it holds, or else "damaged: " or "refused: " and the error's message.
std::string unpacked(Source source) {
  Unpacker unpacker(std::move(source));
  for (std::string all;;) {
    const Result<std::string_view> bytes = unpacker.next();
    if (bytes && !bytes->empty()) {
      all += *bytes;
      continue;
    }
    EXPECT_TRUE(unpacker.next().value_or("error") == bytes.value_or("error")) << "ends stay ends";
    if (bytes) return all;
    return concat(unpacker.is_damaged() ? "damaged: " : "refused: ", bytes.error().message);
  }
}

std::string unpacked(std::string_view stream, size_t piece_size = KiB) {
  return unpacked(pieces_of(stream, piece_size));
}

TEST(Unpacker, PassesPlainBytesOnWithoutACopy) {
  const std::string plain(3 * KiB, 'a');
  Unpacker unpacker(pieces_of(plain));
  for (size_t offset = 0; offset < plain.size(); offset += KiB) {
    EXPECT_TRUE(unpacker.next().value().data() == &plain[offset]);
    EXPECT_TRUE(unpacker.is_plain());
  }
  for (const char* text : {"", "short", "BZh is how this text begins"})
    EXPECT_EQ(unpacked(text, 1), text);
}

TEST(Unpacker, JoinsStreamsHoweverTheyAreCut) {
  for (const auto& [name, pack] : packers) {
    // The first fills the buffer exactly.
    for (const size_t size : {128 * KiB, 300 * KiB}) {
      const std::string large(size, 'a');
      const std::string stream = pack("") + pack(large) + pack("") + pack("end");
      EXPECT_TRUE(unpacked(stream, 1) == large + "end") << name;
      EXPECT_TRUE(unpacked(stream, stream.size()) == large + "end") << name;
      EXPECT_TRUE(unpacked(pack(large)) == large) << name;
    }
  }
}

TEST(Unpacker, SkipsWhatEachFormatAllowsAroundItsStreams) {
  const std::string zeros(8, '\0');
  const std::string skippable = "\x5E\x2A\x4D\x18\x02\0\0\0no"s;
  for (const std::string& stream :
       {concat(in_gzip("a"), zeros, in_gzip("b"), zeros),
        concat(in_xz("a"), zeros, in_xz("b"), zeros),
        concat(skippable, in_zstd("a"), skippable, in_zstd("b"), skippable),
        concat(in_bzip2("a"), in_bzip2("b"), "anything else")}) {
    EXPECT_EQ(unpacked(stream, 1), "ab");
    EXPECT_EQ(unpacked(stream), "ab");
  }
}

TEST(Unpacker, ACutIsNeverACleanEnd) {
  for (const auto& [name, pack] : packers) {
    const std::string stream = pack("some text");
    const std::string expected = concat("damaged: the ", name, " stream is truncated");
    for (size_t size = mark_size; size < stream.size(); ++size) {
      EXPECT_EQ(unpacked(stream.substr(0, size)), expected) << size;
      EXPECT_EQ(unpacked(in_gzip(stream.substr(0, size))), expected) << size;
    }
  }
}

TEST(Unpacker, ChecksTheEndOfEveryLevel) {
  for (const auto& [name, pack] : packers) {
    for (const std::string& contents : {"some text"s, in_bzip2("some text") + "anything else"}) {
      std::string stream = pack(contents);
      stream[stream.size() - 2] ^= 1;
      EXPECT_THAT(unpacked(stream),
                  StartsWith(concat("damaged: the ", name, " stream is corrupt")));
    }
  }
}

TEST(Unpacker, GivesAGzipMembersBytesBeforeItsTrailersFault) {
  std::string stream = in_gzip("more than a mark");
  stream[stream.size() - 6] ^= 1;
  Unpacker unpacker(pieces_of(stream));
  EXPECT_EQ(unpacker.next().value_or(""), "more than a mark");
  EXPECT_EQ(unpacked(stream), "damaged: the gzip stream is corrupt: incorrect data check");
}

TEST(Unpacker, UndoesThreeLevelsAndNoMore) {
  for (const auto& [name, pack] : packers) {
    for (const std::string& stream : {pack(pack(pack("text"))), in_zstd(pack(in_gzip("text")))}) {
      EXPECT_EQ(unpacked(stream, 1), "text") << name;
      EXPECT_THAT(unpacked(pack(stream)), StartsWith("refused: the compression is nested over 3"));
    }
  }
}

TEST(Unpacker, BoundsZstdsWindow) {
  auto with_window = [](const char* code) {
    return concat("\x28\xB5\x2F\xFD\0"s, code, "\x21\0\0text"s);
  };
  EXPECT_EQ(unpacked(with_window("\x88")), "text");
  for (const char* code : {"\x89", "\xFF"})
    EXPECT_THAT(unpacked(with_window(code)),
                HasSubstr("refused: the zstd stream's window is over"));
}

TEST(Unpacker, PassesOnItsSourcesError) {
  const std::string stream = in_xz("some text");
  for (const size_t size : {size_t{0}, stream.size() / 2}) {
    const Source start = pieces_of(std::string_view(stream).substr(0, size));
    auto failing = [&]() -> Result<std::string_view> {
      const std::string_view bytes = start().value();
      if (bytes.empty()) return platform_fault("unreadable");
      return bytes;
    };
    EXPECT_EQ(unpacked(failing), "refused: unreadable");
  }
}

}  // namespace
}  // namespace dsec::compression
