#include "cli/colour.h"

#include <unistd.h>

#include <cstdlib>

#include "base/text.h"

namespace dsec::cli {
namespace {

std::string_view variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool takes_escapes(int fd) { return isatty(fd) == 1 && variable_or_empty("TERM") != "dumb"; }

std::string painted(int fd, Colour colour, std::string_view text) {
  if (!takes_escapes(fd) || !variable_or_empty("NO_COLOR").empty()) return std::string(text);
  return concat("\x1b[1;", static_cast<int>(colour), "m", text, "\x1b[0m");
}

}  // namespace dsec::cli
