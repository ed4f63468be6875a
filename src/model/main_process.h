#pragma once

#include "model/command.h"

namespace dsec {

// Makes `main_command` run as a Docker container's does: it waits to be started, every other
// process ends with it, and it can be started again. The files stay all along.
struct MainOptions {
  std::optional<TerminalSize> terminal;
  bool open_stdin = false;
  bool remove_on_exit = false;

  static void fields(auto& self, auto&& visit) {
    visit("terminal", self.terminal);
    visit("open_stdin", self.open_stdin);
    visit("remove_on_exit", self.remove_on_exit);
  }
};

// The latest run of such a command.
struct MainProcess {
  int64_t run = 0;  // 0: it has never been started
  bool running = false;
  double started_at = 0;  // Unix seconds
  std::optional<double> ended_at;
  std::optional<Outcome> outcome;
  std::optional<int64_t> exit_code;
  std::optional<Error> error;  // in the place of an outcome

  // It grows by one at each start and each exit.
  int64_t phase() const { return (2 * run) - (running ? 1 : 0); }

  static void fields(auto& self, auto&& visit) {
    visit("run", self.run);
    visit("running", self.running);
    visit("started_at", self.started_at);
    visit("ended_at", self.ended_at);
    visit("outcome", self.outcome);
    visit("exit_code", self.exit_code);
    visit("error", self.error);
  }
};

}  // namespace dsec
