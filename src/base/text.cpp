#include "base/text.h"

#include <array>
#include <cstdio>

namespace dsec {
namespace {

// The length of the well-formed sequence that `text` starts with, or 0.
size_t sequence_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = 2 + static_cast<size_t>(lead >= 0xE0) + static_cast<size_t>(lead >= 0xF0);
  if (text.size() < length) return 0;
  char32_t point = lead & (0x7FU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    point = point << 6 | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> smallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point < smallest[length] || point > 0x10FFFF || surrogate ? 0 : length;
}

}  // namespace

void append_part(std::string& out, double number) {
  std::array<char, 32> text{};
  if (std::snprintf(text.data(), text.size(), "%.10g", number) > 0) out += text.data();
}

std::string quote(std::string_view text) {
  constexpr size_t longest = 300;
  std::string out = "'";
  while (!text.empty() && out.size() < longest) {
    const size_t length = sequence_length(text);
    const auto lead = static_cast<unsigned char>(text[0]);
    const bool c1_control = lead == 0xC2 && length == 2 && (text[1] & 0xE0) == 0x80;
    const bool printable = length > 0 && lead >= 0x20 && lead != 0x7F && !c1_control;
    out += printable ? std::string(text.substr(0, length)) : "\\x" + to_hex(text.substr(0, 1));
    text.remove_prefix(printable ? length : 1);
  }
  return out + (text.empty() ? "'" : "...'");
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (;;) {
    const size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string out;
  out.reserve(bytes.size() * 2);
  for (const unsigned char byte : bytes) {
    out += digits[byte >> 4];
    out += digits[byte & 15];
  }
  return out;
}

size_t valid_utf8_prefix(std::string_view text) {
  size_t valid = 0;
  while (valid < text.size()) {
    const size_t length = sequence_length(text.substr(valid));
    if (length == 0) break;
    valid += length;
  }
  return valid;
}

std::optional<unsigned long> find_counter(std::string_view lines, std::string_view key) {
  for (const std::string_view line : split(lines, '\n')) {
    const size_t gap = line.find_first_of(" \t");
    if (gap == std::string_view::npos || line.substr(0, gap) != key) continue;
    const std::string_view value = trim(line.substr(gap));
    return parse_number<unsigned long>(value.substr(0, value.find(' ')));
  }
  return std::nullopt;
}

}  // namespace dsec
