#pragma once

#include <termios.h>

#include <optional>

#include "model/command.h"

namespace dsec::cli {

// The size of the user's terminal, or the default if there is none.
TerminalSize terminal_size();

// From `enter` until its end, a terminal on standard input hands over every key, Ctrl-C too, and
// echoes none.
class RawTerminal {
 public:
  RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() { restore(); }

  void enter() const;
  void restore() const;

 private:
  std::optional<termios> saved_;
};

}  // namespace dsec::cli
