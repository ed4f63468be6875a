#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"

// The tree of commands, from which parsing, help, completion and the manual page all follow.
namespace dsec::cli {

using Words = std::vector<std::string>;

// Takes "90" as well as "1m30s".
struct Seconds {
  std::optional<double>* value;
};

// Where a value goes. A `bool` is a flag's, and `Words` take many.
using Variable = std::variant<bool*, std::string*, int64_t*, Words*, std::optional<std::string>*,
                              std::optional<int64_t>*, std::optional<double>*, Seconds>;

// An option, or with no names a positional argument.
struct Parameter {
  Words names;  // the long one last
  // Completion knows SANDBOX, IMAGE, and choices in lower case as "api|node". Empty for a flag.
  std::string value_name;
  Variable variable;
  std::string help;
  bool is_required = false;
  std::string excludes;

  bool takes_many() const { return std::holds_alternative<Words*>(variable); }
};

struct Command {
  std::string name;
  std::string path;     // as "dsec image build"
  std::string heading;  // under which its parent lists it
  std::string summary;
  std::string footer;
  Words examples;
  std::vector<Parameter> positionals;
  std::vector<Parameter> options;
  std::list<Command> subcommands;
  std::function<Result<int>()> run;  // none for a group
  Words* program = nullptr;          // what to run in a sandbox, after the first positional
  bool needs_program = false;

  const Command* subcommand(std::string_view word) const;
  const Parameter* option(std::string_view word) const;

  // The command that the first of `words` name, which are removed.
  const Command& descend(Words& words) const;

  // The option whose value is the word after this option, or cluster of short options.
  const Parameter* option_awaiting_value(std::string_view word) const;
};

}  // namespace dsec::cli
