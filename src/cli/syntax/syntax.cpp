#include "cli/syntax/syntax.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.h"
#include "model/fields.h"

namespace dsec::cli {
namespace {

CLI::Option* add_option(CLI::App& app, const char* names, Syntax::Variable variable,
                        const std::string& help) {
  auto add = [&]<class T>(T* value) {
    if constexpr (is_instance<T, std::optional>) {
      // CLI11 itself takes an empty value for none, which would widen a filter.
      using Value = T::value_type;
      auto set = [value](const Value& given) { *value = given; };
      return app.add_option_function<Value>(names, set, help);
    } else {
      return app.add_option(names, *value, help);
    }
  };
  return std::visit(add, variable);
}

// Whether the word after this option, or cluster of short options, is its value.
bool takes_next_word(const CLI::App& app, const std::string& word) {
  auto takes_value = [&](const std::string& name) {
    const CLI::Option* known = app.get_option_no_throw(name);
    return known != nullptr && known->get_items_expected_max() > 0;
  };
  if (word.starts_with("--")) return takes_value(word);
  for (size_t index = 1; index < word.size(); ++index) {
    if (takes_value({'-', word[index]})) return index + 1 == word.size();
  }
  return false;
}

// Cuts off what follows "--", or starts at the second plain word. CLI11 must not see it: it would
// take options from it, and split "[a,b]".
Words take_program(const CLI::App& app, Words& arguments) {
  bool has_target = false;
  for (auto word = arguments.begin() + 1; word != arguments.end(); ++word) {
    const bool is_plain = !word->starts_with('-');
    if (has_target && (is_plain || *word == "--")) {
      Words program(is_plain ? word : word + 1, arguments.end());
      arguments.erase(word, arguments.end());
      return program;
    }
    has_target = has_target || is_plain;
    if (!is_plain && takes_next_word(app, *word) && word + 1 != arguments.end()) ++word;
  }
  return {};
}

}  // namespace

Result<int> Syntax::run(Words arguments, const std::function<void(const Syntax&)>& declare) {
  CLI::App dsec("Sandboxes for training and evaluating language-model agents", "dsec");
  dsec.set_version_flag("--version", "dsec " DSEC_VERSION);
  dsec.require_subcommand(0, 1);
  std::list<Command> commands;
  declare(Syntax(dsec, commands));

  for (const Command& command : commands) {
    const bool is_named = !arguments.empty() && arguments[0] == command.app->get_name();
    if (is_named && command.program != nullptr) {
      *command.program = take_program(*command.app, arguments);
    }
  }
  try {
    std::ranges::reverse(arguments);  // as CLI11 wants them
    dsec.parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    return dsec.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    return invalid_request(concat(error.what(), " (see --help)"));
  }
  for (const Command& command : commands) {
    if (command.app->parsed()) return command.run();
  }
  std::cerr << dsec.help();
  return invalid_request("a command is required");
}

Syntax Syntax::group(const char* name, const char* summary) const {
  return {*app_->add_subcommand(name, summary), *commands_};
}

Syntax Syntax::add_command(const char* name, const char* summary, Run run) const {
  const Syntax added = group(name, summary);
  commands_->push_back({added.app_, std::move(run)});
  return added;
}

void Syntax::positional(const char* name, Variable variable, const char* help) const {
  add_option(*app_, name, variable, help)->type_name("")->required();
}

void Syntax::optional_positional(const char* name, Variable variable, const char* help) const {
  add_option(*app_, name, variable, help)->type_name("");
}

void Syntax::option(const char* names, const char* value_name, Variable variable,
                    const std::string& help) const {
  add_option(*app_, names, variable, help)->type_name(value_name)->allow_extra_args(false);
}

void Syntax::flag(const char* names, bool* variable, const char* help) const {
  app_->add_flag(names, *variable, help);
}

void Syntax::quiet_flag(bool* quiet, const char* help) const {
  app_->add_flag("-q,--quiet", *quiet, help)->excludes("--json");
}

void Syntax::footer(const char* text) const { app_->footer(text); }

void Syntax::program(Words* argv) const {
  std::ranges::find(*commands_, app_, &Command::app)->program = argv;
  footer("The command and its arguments come last, after an optional --.");
}

}  // namespace dsec::cli
