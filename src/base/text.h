#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dsec {

inline void append_part(std::string& out, std::string_view text) { out += text; }
void append_part(std::string& out, char) = delete;  // would print as a number
void append_part(std::string& out, std::integral auto number) { out += std::to_string(number); }
void append_part(std::string& out, double number);

// Joins text and numbers. Light enough for the static guest, which fmt is not.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string out;
  (append_part(out, parts), ...);
  return out;
}

// Users' text for a message or log line: in quotes, control bytes escaped, cut when long.
std::string quote(std::string_view text);

// Keeps empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string to_hex(std::string_view bytes);

// The length of the longest prefix that is valid UTF-8.
size_t valid_utf8_prefix(std::string_view text);

// Nothing unless all of `text` is a number that fits.
template <std::integral Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

// The number after `key` in lines of "key value", as the kernel writes its counters.
std::optional<unsigned long> find_counter(std::string_view lines, std::string_view key);

}  // namespace dsec
