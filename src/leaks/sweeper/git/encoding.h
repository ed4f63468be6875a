#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/units.h"

// The pieces that git's files are made of, as gitformat-pack(5) and gitformat-index(5) have them.
namespace dsec::leaks::git {

inline constexpr size_t sha1_size = 20;
inline constexpr size_t sha256_size = 32;
inline constexpr uint64_t largest_object = GiB;

// An object's name. A SHA-1 is padded with zeros.
struct Id {
  std::array<unsigned char, sha256_size> bytes{};

  static Id from_bytes(std::string_view raw);
  static std::optional<Id> from_hex(std::string_view hex);
  std::string_view view(size_t size) const;
  auto operator<=>(const Id&) const = default;

  struct Hash {
    size_t operator()(const Id& id) const noexcept {
      size_t start = 0;
      std::memcpy(&start, id.bytes.data(), sizeof start);
      return start;
    }
  };
};

// Takes values off untrusted bytes. Past the end it gives zeros and empty text, and has failed.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(uint64_t count);
  // Takes the terminator too, but does not give it.
  std::string_view until(char terminator);
  uint64_t big_endian(size_t size);
  // Seven bits a byte, lowest first.
  uint64_t size_number();
  // Seven bits a byte, highest first, and with no number spelled in two ways.
  uint64_t offset_number();

  std::string_view rest() const { return rest_; }
  bool failed() const { return failed_; }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

void append_big_endian(std::string& out, uint64_t number, size_t size);

// Of the zlib stream at the start of `bytes`. `expected` is how much room to begin with.
Result<std::string> inflated(std::string_view bytes, size_t expected);
Result<std::string> deflated(std::string_view bytes);
uint32_t add_to_crc(uint32_t crc, std::string_view bytes);

// SHA-1 or SHA-256, by the size of an id.
class Checksum {
 public:
  explicit Checksum(size_t id_size);
  ~Checksum();

  void add(std::string_view bytes);
  std::string finish();

 private:
  struct State;
  size_t size_;
  std::unique_ptr<State> state_;
};

}  // namespace dsec::leaks::git
