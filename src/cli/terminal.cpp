#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

namespace dsec::cli {

TerminalSize terminal_size() {
  for (const int fd : {STDOUT_FILENO, STDIN_FILENO, STDERR_FILENO}) {
    winsize size = {};
    if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0) {
      return {.rows = size.ws_row, .cols = size.ws_col};
    }
  }
  return {};
}

RawTerminal::RawTerminal() {
  if (tcgetattr(STDIN_FILENO, &saved_.emplace()) != 0) saved_.reset();
}

void RawTerminal::enter() const {
  if (!saved_) return;
  termios raw = *saved_;
  cfmakeraw(&raw);
  tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

void RawTerminal::restore() const {
  if (saved_) tcsetattr(STDIN_FILENO, TCSANOW, &*saved_);
}

}  // namespace dsec::cli
