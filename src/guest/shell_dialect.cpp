#include "guest/shell_dialect.h"

#include "base/text.h"

// "\command" gets past the user's aliases and functions, and keeps a POSIX shell from treating an
// error in `eval` or `.` as fatal.
namespace dsec::guest {
namespace {

std::string single_quoted(std::string_view text) {
  std::string out = "'";
  for (const char letter : text) out += letter == '\'' ? R"('\'')" : std::string_view(&letter, 1);
  return out + "'";
}

}  // namespace

ShellDialect::ShellDialect(std::string path)
    : path_(std::move(path)), is_bash_(path_.ends_with("/bash")) {}

std::vector<std::string> ShellDialect::argv() const {
  if (is_bash_) return {path_, "--norc", "--noediting", "+m", "+H", "+o", "history", "-i"};
  // ignoreeof: busybox takes a read that SIGCHLD interrupts for the end of its input.
  return {path_, "+m", "-o", "ignoreeof", "-i"};
}

std::string ShellDialect::hide_descriptors() const {
  return concat(script_fd(), "<&- ", fifo_dir_fd(), "<&-");
}

std::string ShellDialect::startup() const {
  std::string text =
      concat(R"(trap '\command trap - INT; \command kill -INT $$' )", abandon_signal, "\n");
  if (!is_bash_) return text;
  // What `docker exec -it bash` and `bash -c` would read. A login shell would reset the image's
  // PATH. Aliases such as rm='rm -i' are meant for a person.
  return concat(text, R"({ [ -r ~/.bashrc ] && . ~/.bashrc
[ -r "${BASH_ENV-}" ] && ! [ "$BASH_ENV" -ef ~/.bashrc ] && . "$BASH_ENV"
unalias -a; unset PROMPT_COMMAND HISTFILE TMOUT; PS1='$ '; set +H +o history; } <&1 )",
                hide_descriptors(), "\n");
}

std::string ShellDialect::script_file(std::string_view script, std::string_view out_fifo,
                                      std::string_view err_fifo, int last_status) const {
  auto fifo = [&](std::string_view name) {
    return concat("/proc/self/fd/", fifo_dir_fd(), "/", name);
  };
  // On the left of &&, a status does not trip `set -e`.
  const std::string restore_status = last_status == 0
                                         ? ""
                                         : concat("__dsec() { \\command unset -f __dsec; return ",
                                                  last_status, "; }; __dsec && :\n");
  return concat(restore_status, "\\command eval ", single_quoted(script), " <&1 >", fifo(out_fifo),
                " 2>", err_fifo.empty() ? "&1" : fifo(err_fifo), " ", hide_descriptors(), "\n");
}

// Sourced, because bash then prints no job notices, and reads a long script in blocks.
std::string ShellDialect::run_line(int last_status) const {
  // After an unclosed `$(` bash 5.2 corrupts its heap at the next quote, unless another syntax
  // error resets its parser first. For the same reason these lines have no quotes.
  const bool maybe_syntax_error = is_bash_ && last_status == 2;
  return concat(maybe_syntax_error ? "\\command eval \\) || :\n" : "", "\\command echo ", run_taken,
                " >&0; \\command . /proc/self/fd/", script_fd(), "\n");
}

// On the left of ||, a variable that the user has made read-only does not trip `set -e`.
std::string ShellDialect::change_variable(const std::string& name,
                                          const std::optional<std::string>& value) {
  return value ? concat("\\command export ", single_quoted(name + "=" + *value), " || :\n")
               : concat("\\command unset -v ", single_quoted(name), " || :\n");
}

std::string ShellDialect::status_line(uint64_t serial) {
  return concat("\\command echo ", serial, " $? >&0\n");
}

}  // namespace dsec::guest
