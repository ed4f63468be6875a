#include "cli/syntax/syntax.h"

#include "base/text.h"

namespace dsec::cli {

Syntax Syntax::group(const char* name, const char* summary) const {
  command_->subcommands.push_back({.name = name,
                                   .path = concat(command_->path, " ", name),
                                   .heading = heading_,
                                   .summary = summary});
  return {command_->subcommands.back(), "Commands"};
}

Syntax Syntax::add_command(const char* name, const char* summary, Run run) const {
  const Syntax added = group(name, summary);
  added.command_->run = std::move(run);
  return added;
}

void Syntax::positional(const char* name, Variable variable, const char* help) const {
  optional_positional(name, variable, help);
  command_->positionals.back().is_required = true;
}

void Syntax::optional_positional(const char* name, Variable variable, const char* help) const {
  command_->positionals.push_back({.value_name = name, .variable = variable, .help = help});
}

void Syntax::option(const char* names, const char* value_name, Variable variable,
                    const std::string& help) const {
  const std::vector<std::string_view> each = split(names, ',');
  command_->options.push_back({.names = {each.begin(), each.end()},
                               .value_name = value_name,
                               .variable = variable,
                               .help = help});
}

void Syntax::quiet_flag(bool* quiet, const char* help) const {
  flag("-q,--quiet", quiet, help);
  command_->options.back().excludes = "--json";
}

void Syntax::examples(std::initializer_list<const char*> lines) const {
  command_->examples.assign(lines.begin(), lines.end());
}

void Syntax::program(Words* argv, bool is_required) const {
  command_->program = argv;
  command_->needs_program = is_required;
  footer("The command and its arguments come last, after an optional --. No shell reads them.");
}

}  // namespace dsec::cli
