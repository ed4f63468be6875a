#include "layers/registry/challenge.h"

#include <algorithm>
#include <optional>

#include "base/lower_case.h"

namespace dsec::layers::registry {
namespace {

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<std::string> take_value(std::string_view& text) {
  if (!text.starts_with('"')) return std::string(take_until(text, ", \t"));
  std::string value;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == '"') {
      text.remove_prefix(at + 1);
      return value;
    }
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    value += text[at];
  }
  return std::nullopt;
}

}  // namespace

std::string Challenge::parameter(const std::string& name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

std::vector<Challenge> parse_challenges(std::string_view header) {
  std::vector<Challenge> challenges;
  for (skip(header, ", \t"); !header.empty(); skip(header, ", \t")) {
    std::string word = lower_case(take_until(header, "=, \t"));
    skip(header, " \t");
    if (!header.starts_with('=')) {
      challenges.push_back({.scheme = std::move(word)});
      continue;
    }
    header.remove_prefix(1);
    skip(header, " \t");
    std::optional<std::string> value = take_value(header);
    if (!value || challenges.empty()) break;
    challenges.back().parameters.emplace(std::move(word), std::move(*value));
  }
  return challenges;
}

}  // namespace dsec::layers::registry
