#include "cli/manual/man_page.h"

#include "base/text.h"
#include "cli/manual/help.h"

namespace dsec::cli {
namespace {

constexpr std::string_view page_start = ".TH DSEC 1 \"\" \"dsec " DSEC_VERSION R"(" "User Commands"
.nh
.ad l
.SH NAME
dsec \- sandboxes for training and evaluating language-model agents
.SH SYNOPSIS
.B dsec
.I COMMAND
.RI [ OPTIONS ]
.RI [ ARGUMENT ...]
.SH DESCRIPTION
One program is both the server, which runs containers and virtual machines as sandboxes, and its
client. Results go to standard output; progress, warnings and errors go to standard error.
.PP
A
.I SANDBOX
is an id, or the start of one.
A
.I SIZE
is 512m, 4GiB or 1.5GB, in powers of 1024, or a number of MiB.
A
.I DURATION
is 250ms, 90s, 5m, 1h30m or 2d, or a number of seconds.
An option's default is in parentheses.
)";

constexpr std::string_view page_end = R"(.SH ENVIRONMENT
.TP
.B DSEC_URL
The server, as http[s]://HOST:PORT, several with commas, or unix:PATH.
The default is the one that runs in the state directory.
.TP
.B DSEC_TOKEN
The token. The default is that server's admin.token.
.TP
.B DSEC_PROJECT
The project to act in.
.TP
.B DSEC_CA_FILE
The authority to trust for TLS, in place of the system's.
.TP
.B DSEC_STATE_DIR
The state directory, in place of /var/lib/dsec.
.TP
.B NO_COLOR
If it is not empty, a terminal gets no colour.
.SH "EXIT STATUS"
.B run
and
.B exec
exit with the command's own status, which is 128+N after signal N. Otherwise:
.TP
.B 0
Success.
.TP
.B 1
A check found something wrong with what it examined.
.TP
.B 124
\-\-timeout ran out.
.TP
.B 125
dsec failed: a wrong option, a refused request, a lost server or sandbox. One line says why.
.SH "SEE ALSO"
.B dsec config reference
prints the server's settings.)";

// A line that roff takes as text, and whose dashes and quotes can be pasted into a shell.
std::string roff_line(std::string_view text) {
  std::string line = "\\&";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        line += "\\e";
        break;
      case '-':
        line += "\\-";
        break;
      case '\'':
        line += "\\(aq";
        break;
      case '"':
        line += "\\(dq";
        break;
      case '`':
        line += "\\(ga";
        break;
      case '~':
        line += "\\(ti";
        break;
      case '^':
        line += "\\(ha";
        break;
      case '\n':
        line += ' ';
        break;
      default:
        line += letter;
    }
  }
  return line + "\n";
}

std::string roff_list(const std::vector<Parameter>& parameters) {
  std::string text;
  for (const Parameter& each : parameters)
    text += concat(".TP\n.B ", roff_line(spelling_of(each)), roff_line(each.help));
  return text;
}

std::string roff_examples(const Words& examples) {
  std::string text;
  for (const std::string& example : examples) text += roff_line(example);
  return text.empty() ? "" : concat(".PP\n.RS 4\n.nf\n", text, ".fi\n.RE\n");
}

std::string roff_sections(const Command& group) {
  std::string text;
  for (const Command& command : group.subcommands) {
    if (command.run) {
      text +=
          concat(".SS ", roff_line(command.path), ".B ", roff_line(usage_of(command)), ".PP\n",
                 roff_line(command.summary + ". " + command.footer), roff_list(command.positionals),
                 roff_list(command.options), roff_examples(command.examples));
    }
    text += roff_sections(command);
  }
  return text;
}

}  // namespace

std::string man_page(const Command& root) {
  return concat(page_start, roff_examples(root.examples), ".SH OPTIONS\n",
                ".TP\n.B \\-h, \\-\\-help\nPrint the help of the command before it\n",
                roff_list(root.options), ".SH COMMANDS\n", roff_sections(root), page_end);
}

}  // namespace dsec::cli
