#include "cli/syntax/command.h"

#include <algorithm>

namespace dsec::cli {

const Command* Command::subcommand(std::string_view word) const {
  const auto found = std::ranges::find(subcommands, word, &Command::name);
  return found == subcommands.end() ? nullptr : &*found;
}

const Parameter* Command::option(std::string_view word) const {
  for (const Parameter& each : options) {
    if (std::ranges::count(each.names, word) > 0) return &each;
  }
  return nullptr;
}

const Command& Command::descend(Words& words) const {
  const Command* next = words.empty() ? nullptr : subcommand(words.front());
  if (next == nullptr) return *this;
  words.erase(words.begin());
  return next->descend(words);
}

const Parameter* Command::option_awaiting_value(std::string_view word) const {
  auto with_value = [&](std::string_view spelling) {
    const Parameter* known = option(spelling);
    return known != nullptr && !known->value_name.empty() ? known : nullptr;
  };
  if (word.starts_with("--")) return with_value(word);
  for (size_t index = 1; word.starts_with('-') && index < word.size(); ++index) {
    if (const Parameter* known = with_value(std::string{'-', word[index]}))
      return index + 1 == word.size() ? known : nullptr;
  }
  return nullptr;
}

}  // namespace dsec::cli
