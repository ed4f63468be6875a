#include "layers/rewrite/pax.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "layers/erofs/format.h"

namespace dsec::layers {
namespace {

struct Ustar {
  std::array<char, 100> name{};
  std::array<char, 8> mode{};
  std::array<char, 8> uid{};
  std::array<char, 8> gid{};
  std::array<char, 12> size{};
  std::array<char, 12> mtime{};
  std::array<char, 8> checksum{};
  char type = 0;
  std::array<char, 100> link{};
  std::array<char, 8> magic = {'u', 's', 't', 'a', 'r', '\0', '0', '0'};
  std::array<char, 64> owner_names{};
  std::array<char, 8> device_major{};
  std::array<char, 8> device_minor{};
  std::array<char, 167> prefix_and_padding{};
};
static_assert(sizeof(Ustar) == tar_block_size);

constexpr char hard_link_type = '1';
constexpr char pax_records_type = 'x';

char type_of(uint32_t mode) {
  constexpr std::array<uint32_t, 7> types = {S_IFREG, 0,       S_IFLNK, S_IFCHR,
                                             S_IFBLK, S_IFDIR, S_IFIFO};
  return static_cast<char>('0' + (std::ranges::find(types, mode & S_IFMT) - types.begin()));
}

// False if `number` does not fit.
bool put_octal(std::span<char> field, uint64_t number) {
  const size_t digits = field.size() - 1;
  const bool fits = number >> (3 * digits) == 0;
  if (!fits) number = 0;
  for (size_t index = digits; index-- > 0; number /= 8) {
    field[index] = static_cast<char>('0' + number % 8);
  }
  return fits;
}

bool put_text(std::span<char> field, std::string_view text) {
  return text.copy(field.data(), field.size()) == text.size();
}

std::string decimal_time(int64_t seconds, uint32_t nanoseconds) {
  constexpr uint32_t second = 1'000'000'000;
  if (nanoseconds == 0) return concat(seconds);
  auto fraction = [](uint32_t part) { return concat(second + part).substr(1); };
  if (seconds >= 0) return concat(seconds, ".", fraction(nanoseconds));
  return concat("-", -(seconds + 1), ".", fraction(second - nanoseconds));
}

// Adds to `records` what the block has no room for.
std::string ustar_block(char type, std::string_view path, const erofs::Attributes& attributes,
                        StringMap& records) {
  Ustar block = {.type = type};
  if (!put_text(block.name, path)) records["path"] = path;
  if (!put_text(block.link, attributes.link_target)) records["linkpath"] = attributes.link_target;
  if (!put_octal(block.uid, attributes.uid)) records["uid"] = concat(attributes.uid);
  if (!put_octal(block.gid, attributes.gid)) records["gid"] = concat(attributes.gid);
  if (!put_octal(block.size, attributes.size)) records["size"] = concat(attributes.size);
  if (!put_octal(block.mtime, attributes.mtime) || attributes.mtime_nanoseconds != 0) {
    records["mtime"] = decimal_time(attributes.mtime, attributes.mtime_nanoseconds);
  }
  put_octal(block.mode, attributes.mode & 07777);
  put_octal(block.device_major, attributes.device_major);
  put_octal(block.device_minor, attributes.device_minor);

  block.checksum.fill(' ');
  uint64_t sum = 0;
  for (const char byte : erofs::bytes_of(block)) sum += static_cast<unsigned char>(byte);
  block.checksum[6] = '\0';
  put_octal(std::span(block.checksum).first(7), sum);
  return std::string(erofs::bytes_of(block));
}

// Each is "LENGTH KEY=VALUE\n", where the length counts its own digits.
std::string encode_records(const StringMap& records) {
  std::string out;
  for (const auto& [key, value] : records) {
    const std::string rest = concat(" ", key, "=", value, "\n");
    size_t length = rest.size();
    while (length != concat(length).size() + rest.size()) ++length;
    out += concat(length, rest);
  }
  return out;
}

std::string header_of(char type, std::string_view path, const erofs::Attributes& attributes,
                      StringMap records) {
  std::string block = ustar_block(type, path, attributes, records);
  if (std::ranges::any_of(records, [](const auto& record) {
        return valid_utf8_prefix(record.second) != record.second.size();
      })) {
    records["hdrcharset"] = "BINARY";
  }
  for (const auto& [name, value] : attributes.xattrs) records["SCHILY.xattr." + name] = value;
  if (records.empty()) return block;
  const std::string text = encode_records(records);
  return concat(
      ustar_block(pax_records_type, "PaxHeader", {.mode = 0644, .size = text.size()}, records),
      text, tar_padding(text.size()), block);
}

}  // namespace

std::string pax_header(std::string_view path, const erofs::Attributes& attributes,
                       StringMap records) {
  return header_of(type_of(attributes.mode), path, attributes, std::move(records));
}

std::string pax_hard_link(std::string_view path, std::string_view target,
                          erofs::Attributes attributes) {
  attributes.size = 0;
  attributes.link_target = target;
  return header_of(hard_link_type, path, attributes, {});
}

std::string tar_padding(uint64_t size) {
  return std::string(erofs::round_up(size, tar_block_size) - size, '\0');
}

}  // namespace dsec::layers
