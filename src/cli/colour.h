#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dsec::cli {

// Whether `fd` is a terminal that understands escape sequences.
bool takes_escapes(int fd);

inline constexpr std::string_view erase_rest_of_line = "\x1b[K";

enum class Colour : uint8_t { red = 31, green = 32, yellow = 33 };

// `text` for `fd`, in colour if that is such a terminal and NO_COLOR is not set.
std::string painted(int fd, Colour colour, std::string_view text);

}  // namespace dsec::cli
