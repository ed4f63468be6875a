#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "guest/command.h"
#include "guest/shell_dialect.h"

namespace dsec::guest {

// A named session: runs scripts one after another in the image's shell, and starts a new shell when
// that one has ended. shell_dialect.h has the protocol.
class Shell {
 public:
  explicit Shell(const Context& context);

  void submit(CommandPtr command);

  // It has no process and no work, so there is no state to lose.
  bool is_vacant() const { return pid_ == 0 && !current_ && queue_.empty(); }

 private:
  void run_next();
  Result<> run(Command& command);
  Result<> start_process();
  Result<> leave_earlier_jobs();
  Result<Fd> open_fifo(const std::string& name);
  ssize_t send_lines(std::string_view lines);
  void tell(std::string_view lines);
  void ask_for_status();
  void read_status();
  void on_exit(const Result<int>& status);
  bool withdraw_script();
  void abandon_script();
  void await_abandoned();
  void prod(double waited);
  void conclude(const Result<Command::Ending>& ending);

  Context context_;
  std::deque<CommandPtr> queue_;

  pid_t pid_ = 0;
  std::optional<ShellDialect> dialect_;
  uid_t owner_ = 0;
  Watch control_;
  Fd script_file_;
  std::unique_ptr<Leaf> leaf_;
  StringMap network_env_;  // as the shell has it
  std::string replies_;
  uint64_t serial_ = 0;
  int last_status_ = 0;

  CommandPtr current_;
  std::vector<std::string> fifos_;
  double cpu_before_ = 0;
  // Where the script begins in its file, until a shell that has state says that it took it.
  std::optional<off_t> untaken_at_;

  // While a script is being killed: the leaf with its processes, and how the shell came back.
  std::unique_ptr<Leaf> doomed_;
  std::optional<Command::Ending> ending_;
  Clock::time_point abandoned_at_;
  bool interrupted_ = false;
  Timer poll_;
};

}  // namespace dsec::guest
