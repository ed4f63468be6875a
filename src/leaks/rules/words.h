#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace dsec::leaks {

// Whether `passes` holds for one of the space-separated `words`.
bool any_word(std::string_view words, const auto& passes) {
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (passes(word)) return true;
    words.remove_prefix(std::min(words.size(), word.size() + 1));
  }
  return false;
}

inline bool is_one_of(std::string_view text, std::string_view words) {
  return any_word(words, [&](std::string_view word) { return word == text; });
}

inline bool ends_with_one_of(std::string_view text, std::string_view words) {
  return any_word(words, [&](std::string_view word) { return text.ends_with(word); });
}

}  // namespace dsec::leaks
