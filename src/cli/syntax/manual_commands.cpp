#include "cli/manual/completion_scripts.h"
#include "cli/manual/help.h"
#include "cli/manual/man_page.h"
#include "cli/output.h"
#include "cli/syntax/mistakes.h"
#include "cli/syntax/syntax.h"

namespace dsec::cli {
namespace {

struct ManualOptions {
  const Command* root = nullptr;
  Words command;
  std::string shell;
};

Result<int> run_help(const ManualOptions& options) {
  Words rest = options.command;
  const Command& command = options.root->descend(rest);
  if (!rest.empty()) return unknown_command(command, rest.front());
  return print_line(help_text(command));
}

Result<int> run_completion(const ManualOptions& options) {
  DSEC_ASSIGN(const std::string_view script, completion_script(options.shell));
  return print_line(script);
}

Result<int> run_man(const ManualOptions& options) { return print_line(man_page(*options.root)); }

}  // namespace

void add_manual_commands(const Syntax& dsec) {
  const Syntax manual = dsec.under("Help");
  const auto [help, topic] = manual.command("help", "Print a command's help", run_help);
  topic.root = &dsec.tree();
  help.optional_positional("COMMAND", &topic.command, "Its name");
  help.examples({"dsec help image build"});

  const auto [completion, script] = manual.command(
      "completion", "Print a shell's script for completing with Tab", run_completion);
  completion.positional("bash|zsh|fish", &script.shell, "The shell");
  completion.examples({"source <(dsec completion bash)  # in ~/.bashrc",
                       "source <(dsec completion zsh)   # in ~/.zshrc, after compinit",
                       "dsec completion fish > ~/.config/fish/completions/dsec.fish"});

  const auto [man, page] = manual.command("man", "Print the manual page, in roff", run_man);
  page.root = &dsec.tree();
  man.examples({"dsec man | man -l -"});

  dsec.footer(
      "`dsec COMMAND --help` shows a command's options. Clients call the server of this machine, "
      "or the one that DSEC_URL and DSEC_TOKEN name.");
  dsec.examples({"dsec doctor  # can this host run sandboxes?", "dsec serve &",
                 "dsec image import docker://python:3.12 python",
                 "dsec run python -- python3 -c 'print(6 * 7)'"});
}

}  // namespace dsec::cli
