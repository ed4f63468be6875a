#include "compression/unpacker.h"

#include <algorithm>

#include "base/text.h"

namespace dsec::compression {
namespace {

// Each may take a window or dictionary of its own. Two come about by accident.
constexpr size_t most_levels = 3;

}  // namespace

Unpacker::Unpacker(Source source) { levels_.emplace_back(std::move(source)); }

Result<std::string_view> Unpacker::next() {
  if (error_) return Failure(*error_);
  Result<std::string_view> bytes = read();
  if (!bytes) error_ = bytes.error();
  return bytes;
}

bool Unpacker::is_damaged() const { return std::ranges::any_of(levels_, &Level::is_damaged); }

bool Unpacker::has_refused_window() const {
  return std::ranges::any_of(levels_, &Level::has_refused_window);
}

Result<> Unpacker::find_levels() {
  for (;;) {
    Level& level = levels_.back();
    DSEC_ASSIGN(const Format* const format, level.sniff());
    if (format == nullptr) return {};
    if (levels_.size() > most_levels) {
      return invalid_request(
          concat("the compression is nested over ", most_levels, " levels deep; compress it once"));
    }
    level.decode_as(*format);
    levels_.emplace_back([&level] { return level.next(); });
  }
}

Result<std::string_view> Unpacker::read() {
  if (!std::exchange(has_started_, true)) DSEC_TRY(find_levels());
  return levels_.back().next();
}

}  // namespace dsec::compression
