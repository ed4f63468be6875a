#include "cli/manual/help.h"

#include <algorithm>

#include "base/text.h"
#include "cli/terminal.h"

namespace dsec::cli {
namespace {

using Entries = std::vector<std::pair<std::string, std::string>>;

// For text that starts at column `indent`.
std::string wrapped(std::string_view text, size_t indent) {
  const auto width = static_cast<size_t>(std::clamp<int64_t>(terminal_size().cols, 60, 110));
  std::string lines;
  size_t column = indent;
  for (const std::string_view word : split(text, ' ')) {
    if (column > indent) {
      const bool fits = column + 1 + word.size() < width;
      lines += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    lines += word;
    column += word.size();
  }
  return lines;
}

// A name that is too long for its column gets a line of its own.
std::string list_of(std::string_view heading, const Entries& entries, size_t least_width = 0) {
  constexpr size_t widest = 28;
  size_t width = least_width;
  for (const auto& [name, meaning] : entries) {
    if (name.size() <= widest) width = std::max(width, name.size());
  }
  std::string text = concat("\n\n", heading, ":");
  for (const auto& [name, meaning] : entries) {
    const std::string gap = name.size() > width ? "\n" + std::string(width + 4, ' ')
                                                : std::string(width + 2 - name.size(), ' ');
    text += concat("\n  ", name, gap, wrapped(meaning, width + 4));
  }
  return entries.empty() ? "" : text;
}

std::string lists_of_subcommands(const Command& command) {
  Words headings;
  size_t width = 0;
  for (const Command& each : command.subcommands) {
    if (std::ranges::count(headings, each.heading) == 0) headings.push_back(each.heading);
    width = std::max(width, each.name.size());
  }
  std::string text;
  for (const std::string& heading : headings) {
    Entries entries;
    for (const Command& each : command.subcommands) {
      if (each.heading == heading) entries.emplace_back(each.name, each.summary);
    }
    text += list_of(heading, entries, width);
  }
  return text;
}

Entries entries_for(const std::vector<Parameter>& parameters) {
  Entries entries;
  entries.reserve(parameters.size());
  for (const Parameter& each : parameters) entries.emplace_back(spelling_of(each), each.help);
  return entries;
}

std::string notes_on_values(const Command& command) {
  auto takes = [&](std::string_view value_name) {
    return std::ranges::count(command.options, value_name, &Parameter::value_name) > 0;
  };
  Words notes;
  if (takes("SIZE")) notes.emplace_back("A SIZE is 512m, 4GiB or 1.5GB, or a number of MiB.");
  if (takes("DURATION"))
    notes.emplace_back("A DURATION is 90s, 5m or 1h30m, or a number of seconds.");
  if (!command.footer.empty()) notes.push_back(command.footer);
  return notes.empty() ? "" : "\n\n" + wrapped(join(notes, " "), 0);
}

Words examples_for(const Command& command) {
  if (!command.examples.empty()) return command.examples;
  Words firsts;
  for (const Command& each : command.subcommands) {
    if (!each.examples.empty()) firsts.push_back(each.examples.front());
  }
  return firsts;
}

}  // namespace

std::string spelling_of(const Parameter& parameter) {
  const bool has_both = !parameter.names.empty() && !parameter.value_name.empty();
  return concat(join(parameter.names, ", "), has_both ? " " : "", parameter.value_name);
}

std::string usage_of(const Command& command) {
  if (!command.run) return command.path + " COMMAND";
  std::string usage = command.path + (command.options.empty() ? "" : " [OPTIONS]");
  for (const Parameter& positional : command.positionals) {
    const std::string name = positional.value_name + (positional.takes_many() ? "..." : "");
    usage += positional.is_required ? " " + name : concat(" [", name, "]");
  }
  if (command.program == nullptr) return usage;
  return usage +
         (command.needs_program ? " [--] COMMAND [ARGUMENT...]" : " [[--] COMMAND [ARGUMENT...]]");
}

std::string help_text(const Command& command) {
  Entries options = entries_for(command.options);
  options.emplace_back("-h, --help", "Print this help");
  std::string text =
      concat(command.summary, "\n\nUsage: ", usage_of(command), lists_of_subcommands(command),
             list_of("Arguments", entries_for(command.positionals)), list_of("Options", options),
             notes_on_values(command));
  const Words examples = examples_for(command);
  return examples.empty() ? text : concat(text, "\n\nExamples:\n  ", join(examples, "\n  "));
}

}  // namespace dsec::cli
