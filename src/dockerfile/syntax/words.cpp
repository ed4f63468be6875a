#include "dockerfile/syntax/words.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace dsec::dockerfile {

std::string_view take_word(std::string_view& text, char escape) {
  char open_quote = 0;
  size_t open_braces = 0;
  size_t end = 0;
  for (; end < text.size(); ++end) {
    const char letter = text[end];
    if (letter == escape && open_quote != '\'') {
      ++end;
    } else if (open_quote != 0) {
      if (letter == open_quote) open_quote = 0;
    } else if (letter == '"' || letter == '\'') {
      open_quote = letter;
    } else if (text.substr(end).starts_with("${")) {
      ++open_braces;
    } else if (open_braces > 0) {
      if (letter == '}') --open_braces;
    } else if (letter == ' ' || letter == '\t') {
      break;
    }
  }
  const std::string_view word = text.substr(0, end);
  text.remove_prefix(std::min(text.find_first_not_of(" \t", end), text.size()));
  return word;
}

std::vector<std::string> split_words(std::string_view text, char escape) {
  std::vector<std::string> words;
  for (text = trim(text); !text.empty();) words.emplace_back(take_word(text, escape));
  return words;
}

}  // namespace dsec::dockerfile
