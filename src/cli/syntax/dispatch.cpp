#include "base/text.h"
#include "cli/manual/completion.h"
#include "cli/manual/help.h"
#include "cli/output.h"
#include "cli/syntax/mistakes.h"
#include "cli/syntax/parse.h"
#include "cli/syntax/syntax.h"

namespace dsec::cli {
namespace {

bool take_first(Words& words, std::string_view wanted) {
  if (words.empty() || words.front() != wanted) return false;
  words.erase(words.begin());
  return true;
}

Result<int> answer_for_group(const Command& group, const Words& words) {
  if (words.empty()) {
    best_effort(write_out(STDERR_FILENO, help_text(group) + "\n\n"));
    return invalid_request("a command is required");
  }
  if (words.front() == "--help" || words.front() == "-h") return print_line(help_text(group));
  return unknown_command(group, words.front());
}

}  // namespace

Result<int> Syntax::run(Words arguments, const std::function<void(const Syntax&)>& declare) {
  Command root = {.name = "dsec",
                  .path = "dsec",
                  .summary = "Sandboxes for training and evaluating language-model agents"};
  const Syntax dsec(root, "Server");
  bool only_checks = false;
  bool shows_version = false;
  dsec.flag("--version", &shows_version, "Print the version");
  dsec.flag("--check-syntax", &only_checks, "Parse the command that follows, and do not run it");
  declare(dsec);
  add_manual_commands(dsec);

  if (take_first(arguments, completion_request)) return print_completions(root, arguments);
  only_checks = take_first(arguments, "--check-syntax");
  shows_version = take_first(arguments, "--version");
  if (shows_version) return print_line("dsec " DSEC_VERSION);

  const Command& command = root.descend(arguments);
  if (!command.run) return answer_for_group(command, arguments);
  DSEC_ASSIGN(const Wish wish, parse_arguments(command, std::move(arguments)));
  if (wish == Wish::help) return print_line(help_text(command));
  if (only_checks) return 0;
  return command.run();
}

}  // namespace dsec::cli
