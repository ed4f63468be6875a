#include "layers/image_name.h"

#include <algorithm>
#include <cctype>
#include <cstdint>

#include "base/text.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

bool is_word(std::string_view word) {
  if (word.empty() || word.front() == '.' || word.front() == '-') return false;
  return std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
  });
}

// Takes what follows a colon off `part`.
std::optional<std::string_view> cut_suffix(std::string_view& part) {
  const size_t colon = part.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view suffix = part.substr(colon + 1);
  part = part.substr(0, colon);
  return suffix;
}

}  // namespace

Result<std::string> full_image_name(std::string_view name) {
  auto refuse = [&](std::string_view reason) {
    return invalid_request(concat("image name ", quote(name), " is not valid: ", reason));
  };
  if (name.empty() || name.size() > 384) return refuse("it must have 1 to 384 characters");
  if (name.starts_with(digest_prefix) || name.contains('@')) {
    return refuse("a name cannot hold a digest, and a digest is sha256: and 64 hex digits");
  }
  std::vector<std::string_view> parts = split(name, '/');
  const auto tag = cut_suffix(parts.back());
  const auto port = cut_suffix(parts.front());
  if (!std::ranges::all_of(parts, is_word) || (tag && !is_word(*tag)) ||
      (port && !parse_number<uint16_t>(*port))) {
    return refuse("it must be [HOST[:PORT]/]PATH[:TAG], in letters, digits, '.', '_' and '-'");
  }
  return concat(name, tag ? "" : ":latest");
}

}  // namespace dsec::layers
