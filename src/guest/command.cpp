#include "guest/command.h"

#include <sys/ioctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/syscall.h"
#include "base/text.h"

namespace dsec::guest {
namespace {

// How long a result waits for other holders of the command's pipes, such as `> >(tee log)`.
constexpr double straggler_seconds = 0.02;

constexpr int killed_code = 128 + SIGKILL;

// On a busy node every endless loop waits somewhat, so only one that hardly ran is excused. The
// kernel counts too little waiting for a task that moves between CPUs, and a short wait is chance.
bool was_starved(CpuTimes cpu, double timeout) {
  return cpu.used_seconds < 0.1 * timeout && cpu.waiting_seconds >= std::max(0.25 * timeout, 0.5);
}

Failure output_was_forgotten() {
  return not_found("the command has run, but its output made room for that of later commands");
}

}  // namespace

Command::Ending Command::Ending::of_wait_status(int status, double cpu_seconds) {
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status), .cpu_seconds = cpu_seconds};
  return {.exit_code = WEXITSTATUS(status), .cpu_seconds = cpu_seconds};
}

Command::Command(const Context& context, CommandSpec spec, Poller::Handler on_finished)
    : context_(context),
      spec_(std::move(spec)),
      on_finished_(std::move(on_finished)),
      capture_(context.poller, spec_.max_output_bytes, spec_.lossless),
      input_(context.poller),
      timer_(context.poller) {}

void Command::wait_behind(const std::string& id) {
  if (!spec_.timeout) return;
  timer_.start(*spec_.timeout, [this, id] {
    fail(invalid_request(concat("the script did not start within its timeout: the session ",
                                quote(spec_.session), " was busy with the process ", quote(id),
                                "; kill that, or use another session"))
             .error());
  });
}

void Command::prepare() {
  prepared_at_ = Clock::now();
  started_at_ = unix_seconds();
  oom_before_ = context_.workload.oom_counts();
}

void Command::begin(pid_t pid, Fd out, Fd err, Poller::Handler kill_tree) {
  pid_ = pid;
  began_at_ = Clock::now();
  seconds_lost_before_ = context_.poller.seconds_lost();
  kill_tree_ = std::move(kill_tree);
  capture_.open(std::move(out), std::move(err), [this] {
    if (verdict_) finish(*verdict_);
  });
  if (!spec_.timeout) return;
  timer_.start(*spec_.timeout, [this, before = Workload::cpu_times(), seconds = *spec_.timeout] {
    timed_out_ = !interrupted_;
    cpu_until_timeout_ = context_.workload.cpu_times_since(before, seconds);
    interrupt();
  });
}

void Command::interrupt() {
  if (std::exchange(interrupted_, true) || verdict_) return;
  if (!kill_tree_) return fail(invalid_request("the command was killed before it started").error());
  // What comes later is about our kill, such as a shell's "Killed".
  capture_.catch_up();
  capture_.close();
  std::exchange(kill_tree_, nullptr)();
}

void Command::end(const Ending& ending) {
  kill_tree_ = nullptr;
  verdict_ = judge(ending);
  if (capture_.catch_up() || interrupted_) return finish(*verdict_);
  timer_.start(straggler_seconds, [this] {
    capture_.catch_up();
    if (verdict_) finish(*verdict_);
  });
}

Result<CommandResult> Command::judge(const Ending& ending) const {
  const double preparing = std::chrono::duration<double>(began_at_ - prepared_at_).count();
  const double frozen = context_.poller.seconds_lost() - seconds_lost_before_;
  CommandResult result = {
      .shell_ended = ending.shell_ended,
      .started_at = started_at_,
      .wall_seconds = seconds_since(began_at_),
      .cpu_seconds = ending.cpu_seconds,
      .stalled_seconds = preparing + frozen + cpu_until_timeout_.waiting_seconds};
  if (timed_out_ && was_starved(cpu_until_timeout_, spec_.timeout.value_or(0))) {
    return platform_fault(
        "the command timed out, but other work had the node's CPUs nearly all that time");
  }
  if (timed_out_) {
    result.outcome = Outcome::timed_out;
  } else if (ending.signal != 0) {
    result.outcome = Outcome::signaled;
    result.signal = ending.signal;
    result.exit_code = 128 + ending.signal;
  } else {
    result.exit_code = ending.exit_code;
  }
  if (result.exit_code == 0 || (interrupted_ && !timed_out_)) return result;

  const OomCounts oom = context_.workload.oom_counts();
  const bool saw_kill = oom.kills != oom_before_.kills;
  // The victim may have been a server that an earlier command left, and that this one needed.
  if (context_.workload.take_host_kill() ||
      (saw_kill && oom.limit_hits == oom_before_.limit_hits)) {
    return platform_fault("the host ran out of memory and killed a process of the sandbox");
  }
  if (!saw_kill) return result;
  // A shell reports a killed child as 137. Any other code is the program's own verdict.
  if (result.exit_code == killed_code) result.outcome = Outcome::out_of_memory;
  return result;
}

void Command::fail(Error error) { finish(Failure(std::move(error))); }

void Command::finish(Result<CommandResult> result) {
  const CommandPtr keep_alive = shared_from_this();
  result_ = std::move(result);
  ended_at_ = unix_seconds();
  for (const CallPtr& call : std::exchange(waiters_, {})) call->answer(report(true));
  for (const CallPtr& call : capture_.take_followers()) call->answer(report(false));
  for (const CallPtr& call : std::exchange(killers_, {})) call->answer(Result<>());
  start_held_ = kill_tree_ = nullptr;
  timer_.cancel();
  capture_.close();
  input_.close();
  terminal_.reset();
  std::ignore = std::exchange(spec_.script, {});
  spec_.env.clear();
  std::exchange(on_finished_, nullptr)();
}

Result<wire::CommandReport> Command::report(bool with_output) const {
  if (output_forgotten_) return output_was_forgotten();
  DSEC_ASSIGN(CommandResult whole, result_.value_or(platform_fault("the command has not ended")));
  capture_.describe(whole, with_output);
  return wire::CommandReport{std::move(whole), ended_at_};
}

void Command::wait(const CallPtr& call) {
  if (is_finished()) return call->answer(report(true));
  std::erase_if(waiters_, [](const CallPtr& waiter) { return !waiter->is_open(); });
  waiters_.push_back(call);
  release();
}

void Command::release() {
  if (is_held()) std::exchange(start_held_, nullptr)();
}

Result<> Command::check_has_output() const {
  return output_forgotten_ ? output_was_forgotten() : Result<>();
}

void Command::follow(const CallPtr& call, OutputCursor cursor) {
  capture_.add_follower(call, cursor);
  if (!is_finished()) return release();
  capture_.take_followers();
  call->answer(report(false));
}

void Command::feed(const CallPtr& call, std::string bytes, bool then_close) {
  // A terminal's input cannot be closed; its end is Ctrl-D.
  if (terminal_.is_open() && std::exchange(then_close, false)) bytes += '\4';
  input_.write(std::move(bytes), then_close, call);
}

void Command::kill(const CallPtr& call) {
  if (is_finished()) return call->answer(Result<>());
  killers_.push_back(call);
  interrupt();
}

Result<> Command::signal(int number) const {
  if (spec_.script) return invalid_request("a script can be killed, but not signalled");
  if (!kill_tree_) return {};
  // Just after the fork the child has yet to make its group.
  if (::kill(-pid_, number) != 0) ::kill(pid_, number);
  return {};
}

Result<> Command::resize(TerminalSize size) {
  if (!spec_.terminal) return invalid_request("the process has no terminal");
  if (is_held()) spec_.terminal = size;
  if (!terminal_.is_open()) return {};
  const winsize window = {.ws_row = static_cast<uint16_t>(size.rows),
                          .ws_col = static_cast<uint16_t>(size.cols)};
  DSEC_TRY(DSEC_SYS("resize", ioctl(terminal_.get(), TIOCSWINSZ, &window)));
  return {};
}

Result<ProcessInfo> Command::info() const {
  ProcessInfo info = {.id = spec_.id.value_or(""),
                      .pid = pid_,
                      .argv = spec_.argv,
                      .terminal = spec_.terminal.has_value(),
                      .running = !result_};
  CommandResult sizes;
  capture_.describe(sizes, false);
  info.stdout_size = sizes.stdout_size;
  info.stderr_size = sizes.stderr_size;
  if (result_ && *result_) {
    info.outcome = (*result_)->outcome;
    info.exit_code = (*result_)->exit_code;
  } else if (result_ && pid_ == 0) {
    return Failure(result_->error());
  }
  return info;
}

void Command::forget_output() {
  output_forgotten_ = true;
  capture_.forget();
}

}  // namespace dsec::guest
