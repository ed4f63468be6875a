#include "layers/names/image_name.h"

#include <algorithm>
#include <cctype>
#include <cstdint>

#include "base/text.h"
#include "layers/digest.h"
#include "layers/registry/reference.h"
#include "model/image.h"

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
  DSEC_TRY(registry::check_no_password(name));
  auto refuse = [&](std::string_view reason) {
    return invalid_request(concat("image name ", quote(name), " is not valid: ", reason));
  };
  if (name.starts_with(registry_scheme)) name.remove_prefix(registry_scheme.size());
  if (name.empty() || name.size() > 384) return refuse("it must have 1 to 384 characters");
  const size_t at = name.find('@');
  const bool has_digest = at != std::string_view::npos;
  if (name.starts_with(digest_prefix) || (has_digest && !is_digest(name.substr(at + 1)))) {
    return refuse("a name cannot be a digest, and a digest is sha256: and 64 hex digits");
  }
  std::string_view words = name.substr(0, at);
  if (words.starts_with(build_cache_prefix)) words.remove_prefix(build_cache_prefix.size());
  std::vector<std::string_view> parts = split(words, '/');
  const auto tag = cut_suffix(parts.back());
  const auto port = cut_suffix(parts.front());
  if (!std::ranges::all_of(parts, is_word) || (tag && !is_word(*tag)) ||
      (port && !parse_number<uint16_t>(*port))) {
    return refuse("it must be [HOST[:PORT]/]PATH[:TAG], in letters, digits, '.', '_' and '-'");
  }
  return concat(name, tag || has_digest ? "" : ":latest");
}

std::string registry_source_for(std::string_view name, std::string_view default_registry) {
  if (name.starts_with(registry_scheme)) return std::string(name);
  if (is_digest(name) || name.starts_with(build_cache_prefix)) return "";
  const std::string_view first = name.substr(0, name.find('/'));
  const bool is_host = first.contains('.') || first.contains(':') || first == "localhost";
  if (is_host && first.size() < name.size()) return concat(registry_scheme, name);
  return default_registry.empty() ? "" : concat(registry_scheme, default_registry, "/", name);
}

}  // namespace dsec::layers
