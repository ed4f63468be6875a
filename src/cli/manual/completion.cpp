#include "cli/manual/completion.h"

#include <algorithm>

#include "base/text.h"
#include "cli/connection.h"
#include "cli/output.h"

namespace dsec::cli {
namespace {

struct Candidate {
  std::string word;
  std::string description;
};
using Candidates = std::vector<Candidate>;

Task<Result<>> list_sandbox_ids(Client& client, Candidates& found) {
  const SandboxFilter all;
  DSEC_CO_ASSIGN(const auto sandboxes, co_await client.sandboxes().list(me, all));
  for (const SandboxInfo& each : sandboxes) found.push_back({each.id, each.spec.container_image});
  co_return Result<>();
}

Task<Result<>> list_image_names(Client& client, Candidates& found) {
  DSEC_CO_ASSIGN(const auto images, co_await client.images().list(me));
  for (const ImageInfo& each : images) found.push_back({each.name, size_text(each.size)});
  co_return Result<>();
}

// A server that is absent or slow must not hold up the user's shell.
Candidates ask_server(Task<Result<>> (*list)(Client&, Candidates&)) {
  Candidates found;
  if (Result<Endpoint> endpoint = find_endpoint()) {
    Client client(std::move(*endpoint));
    wait_until(Event(), after_seconds(3), list(client, found));
  }
  return found;
}

// Nothing if a file may be meant.
std::optional<Candidates> values_for(const Parameter& parameter) {
  const std::string& kind = parameter.value_name;
  if (kind == "SANDBOX") return ask_server(list_sandbox_ids);
  if (kind == "IMAGE") return ask_server(list_image_names);
  if (kind.find_first_not_of("abcdefghijklmnopqrstuvwxyz_|") != std::string::npos)
    return std::nullopt;
  Candidates choices;
  for (const std::string_view choice : split(kind, '|')) choices.push_back({std::string(choice)});
  return choices;
}

std::optional<Candidates> candidates_after(const Command& command, const Words& before,
                                           std::string_view typed) {
  size_t position = 0;
  for (auto word = before.begin(); word != before.end(); ++word) {
    if (const Parameter* option = command.option_awaiting_value(*word)) {
      if (++word == before.end()) return values_for(*option);
    } else if (*word == "--") {
      return std::nullopt;
    } else if (*word == "-" || !word->starts_with('-')) {
      ++position;
    }
  }
  if (command.program != nullptr && position > 1) return std::nullopt;

  Candidates found;
  if (typed.starts_with('-')) {
    if (typed.contains('=')) return std::nullopt;
    for (const Parameter& each : command.options) found.push_back({each.names.back(), each.help});
    found.push_back({"--help", "Print the help"});
  } else if (position < command.positionals.size()) {
    return values_for(command.positionals[position]);
  } else if (!command.positionals.empty() && command.positionals.back().takes_many()) {
    return values_for(command.positionals.back());
  } else if (before.empty()) {
    for (const Command& each : command.subcommands) found.push_back({each.name, each.summary});
  }
  return found;
}

// Bash puts a candidate on the command line as it is.
bool needs_no_quotes(std::string_view word) {
  return std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("-_./:@+").contains(letter);
  });
}

}  // namespace

Result<int> print_completions(const Command& root, Words words) {
  if (words.empty()) words.emplace_back();
  const std::string typed = words.back();
  words.pop_back();
  if (!words.empty() && words.front() == "help") words.erase(words.begin());
  const Command& command = root.descend(words);
  const std::optional<Candidates> candidates = candidates_after(command, words, typed);
  if (!candidates) return 1;
  std::string lines;
  for (const auto& [word, description] : *candidates) {
    if (word.starts_with(typed) && needs_no_quotes(word))
      lines += concat(word, description.empty() ? "" : "\t", escaped(description), "\n");
  }
  DSEC_TRY(write_out(STDOUT_FILENO, lines));
  return 0;
}

}  // namespace dsec::cli
