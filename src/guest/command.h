#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "guest/call.h"
#include "guest/capture.h"
#include "guest/context.h"
#include "guest/input_feed.h"
#include "model/command.h"

namespace dsec::guest {

// One program or script from request to result, and the calls that wait on it. It belongs to no
// connection, so it outlives the node's server.
class Command : public std::enable_shared_from_this<Command> {
 public:
  struct Ending {
    int exit_code = 0;
    int signal = 0;  // if not 0, it stands in for the code
    double cpu_seconds = 0;
    bool shell_ended = false;

    static Ending of_wait_status(int status, double cpu_seconds);
  };

  Command(const Context& context, CommandSpec spec, Poller::Handler on_finished);

  // For whatever runs it.
  CommandSpec& spec() { return spec_; }
  InputFeed& input() { return input_; }
  void set_terminal(Fd master) { terminal_ = std::move(master); }
  // The timeout bounds this wait too, or a script that never ends would hang all later callers.
  void wait_behind(const std::string& id);
  // `start` is called when it is first followed or waited for.
  void hold(Poller::Handler start) { start_held_ = std::move(start); }
  bool is_held() const { return start_held_ != nullptr; }
  // Starts the clocks. `kill_tree` must lead to `end` once all the processes are gone.
  void prepare();
  void begin(pid_t pid, Fd out, Fd err, Poller::Handler kill_tree);
  void end(const Ending& ending);
  void fail(Error error);
  bool is_finished() const { return result_.has_value(); }

  // For calls from the node.
  void wait(const CallPtr& call);
  // For a call that has had its `ok`.
  void follow(const CallPtr& call, OutputCursor cursor);
  Result<> check_has_output() const;
  void feed(const CallPtr& call, std::string bytes, bool then_close);
  void kill(const CallPtr& call);
  void interrupt();
  Result<> signal(int number) const;
  Result<> resize(TerminalSize size);
  Result<ProcessInfo> info() const;

  size_t bytes_held() const { return capture_.bytes_held(); }
  void forget_output();

 private:
  Result<CommandResult> judge(const Ending& ending) const;
  void release();
  void finish(Result<CommandResult> result);
  Result<wire::CommandReport> report(bool with_output) const;

  Context context_;
  CommandSpec spec_;
  Poller::Handler on_finished_;
  Poller::Handler start_held_;
  Poller::Handler kill_tree_;
  Capture capture_;
  InputFeed input_;
  Fd terminal_;
  Timer timer_;
  pid_t pid_ = 0;
  Clock::time_point prepared_at_;
  Clock::time_point began_at_;
  double started_at_ = 0;  // these two in Unix seconds
  double ended_at_ = 0;
  double seconds_lost_before_ = 0;
  CpuTimes cpu_until_timeout_;
  OomCounts oom_before_;
  bool timed_out_ = false;
  bool interrupted_ = false;
  bool output_forgotten_ = false;
  std::optional<Result<CommandResult>> verdict_;  // known, while the last output is awaited
  std::optional<Result<CommandResult>> result_;
  std::vector<CallPtr> waiters_;
  std::vector<CallPtr> killers_;
};

using CommandPtr = std::shared_ptr<Command>;

}  // namespace dsec::guest
