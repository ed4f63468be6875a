#include "leaks/sweeper/git/encoding.h"

// The newer interface would bring most of OpenSSL into this static program.
#define OPENSSL_SUPPRESS_DEPRECATED
#define ZLIB_CONST
#include <openssl/sha.h>
#include <zlib.h>

#include <algorithm>

#include "base/defer.h"
#include "base/text.h"

namespace dsec::leaks::git {

Id Id::from_bytes(std::string_view raw) {
  Id id;
  std::ranges::copy(raw.substr(0, sha256_size), id.bytes.begin());
  return id;
}

std::optional<Id> Id::from_hex(std::string_view hex) {
  if (hex.size() != 2 * sha1_size && hex.size() != 2 * sha256_size) return std::nullopt;
  Id id;
  for (size_t index = 0; index < hex.size() / 2; ++index) {
    const auto byte = parse_number<unsigned char>(hex.substr(2 * index, 2), 16);
    if (!byte) return std::nullopt;
    id.bytes[index] = *byte;
  }
  return id;
}

std::string_view Id::view(size_t size) const {
  return {reinterpret_cast<const char*>(bytes.data()), size};
}

std::string_view Cursor::take(uint64_t count) {
  if (count > rest_.size()) {
    failed_ = true;
    rest_ = {};
    return {};
  }
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::string_view Cursor::until(char terminator) {
  const std::string_view taken = take(rest_.find(terminator));
  take(1);
  return taken;
}

uint64_t Cursor::big_endian(size_t size) {
  uint64_t number = 0;
  for (const char byte : take(size)) number = (number << 8) | static_cast<unsigned char>(byte);
  return number;
}

uint64_t Cursor::size_number() {
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 56; shift += 7) {
    const uint64_t byte = big_endian(1);
    number |= (byte & 0x7F) << shift;
    if (byte < 0x80) return number;
  }
  failed_ = true;
  return 0;
}

uint64_t Cursor::offset_number() {
  uint64_t number = 0;
  for (int count = 0; count < 8; ++count) {
    const uint64_t byte = big_endian(1);
    number |= byte & 0x7F;
    if (byte < 0x80) return number;
    number = (number + 1) << 7;
  }
  failed_ = true;
  return 0;
}

void append_big_endian(std::string& out, uint64_t number, size_t size) {
  while (size-- > 0) out += static_cast<char>(number >> (8 * size));
}

Result<std::string> inflated(std::string_view bytes, size_t expected) {
  z_stream stream = {.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
                     .avail_in = static_cast<uInt>(std::min<size_t>(bytes.size(), 2 * GiB))};
  if (inflateInit(&stream) != Z_OK) return system_failure("inflate", ENOMEM);
  const Defer end([&] { inflateEnd(&stream); });
  std::string out(std::min<size_t>(expected, 16 * MiB) + 1, '\0');
  for (;;) {
    stream.next_out = reinterpret_cast<Bytef*>(out.data()) + stream.total_out;
    stream.avail_out = static_cast<uInt>(out.size() - stream.total_out);
    const int status = inflate(&stream, Z_FINISH);
    if (status == Z_STREAM_END) break;
    if (status != Z_BUF_ERROR || stream.avail_out > 0)
      return invalid_request("an object is damaged");
    if (out.size() > largest_object) return invalid_request("an object is larger than 1 GiB");
    out.resize(std::min<size_t>(2 * out.size(), largest_object + 1));
  }
  out.resize(stream.total_out);
  return out;
}

Result<std::string> deflated(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string out(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(out.data()), &size,
               reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != Z_OK) {
    return system_failure("deflate", ENOMEM);
  }
  out.resize(size);
  return out;
}

uint32_t add_to_crc(uint32_t crc, std::string_view bytes) {
  if (bytes.empty()) return crc;
  return static_cast<uint32_t>(
      crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

struct Checksum::State {
  SHA_CTX sha1;
  SHA256_CTX sha256;
};

Checksum::Checksum(size_t id_size) : size_(id_size), state_(std::make_unique<State>()) {
  SHA1_Init(&state_->sha1);
  SHA256_Init(&state_->sha256);
}

Checksum::~Checksum() = default;

void Checksum::add(std::string_view bytes) {
  if (size_ == sha1_size) {
    SHA1_Update(&state_->sha1, bytes.data(), bytes.size());
  } else {
    SHA256_Update(&state_->sha256, bytes.data(), bytes.size());
  }
}

std::string Checksum::finish() {
  Id sum;
  if (size_ == sha1_size) {
    SHA1_Final(sum.bytes.data(), &state_->sha1);
  } else {
    SHA256_Final(sum.bytes.data(), &state_->sha256);
  }
  return std::string(sum.view(size_));
}

}  // namespace dsec::leaks::git
