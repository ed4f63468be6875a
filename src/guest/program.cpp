#include "guest/program.h"

#include <sys/ioctl.h>

#include <csignal>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"
#include "guest/directory_watch.h"
#include "guest/executable.h"
#include "guest/privileges.h"
#include "wire/inherited.h"

namespace dsec::guest {
namespace {

constexpr double poll_seconds = 0.001;
constexpr double report_seconds = 1;

// The two ends of a process's standard streams. A closed end on its side means /dev/null for input,
// and the output's for errors.
struct Streams {
  Fd our_in, our_out, our_err, master;
  Fd its_in, its_out, its_err;
};

// A program that reopens /dev/stdout must own what is behind it.
Result<> give_to(const Account& account, const Fd& fd) {
  if (account.uid != 0) DSEC_TRY(DSEC_SYS("chown", fchown(fd.get(), account.uid, -1)));
  return {};
}

Result<> connect_pipe(const Account& account, Fd& read_end, Fd& write_end, const Fd& ours) {
  DSEC_ASSIGN(std::tie(read_end, write_end), make_pipe());
  DSEC_TRY(give_to(account, ours));
  return set_non_blocking(ours.get());
}

Result<Streams> open_pipes(const CommandSpec& spec, const Account& account) {
  Streams ends;
  if (spec.open_stdin || !spec.stdin_data.data.empty()) {
    DSEC_TRY(connect_pipe(account, ends.its_in, ends.our_in, ends.our_in));
  }
  DSEC_TRY(connect_pipe(account, ends.our_out, ends.its_out, ends.our_out));
  if (!spec.merge_stderr) DSEC_TRY(connect_pipe(account, ends.our_err, ends.its_err, ends.our_err));
  return ends;
}

Result<Streams> open_terminal(const Account& account) {
  Result<Fd> opened = open_at(wire::inherited::devpts, "ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
  if (failed_with(opened, ENOSPC)) {
    return caused_by(Cause::sandbox, quota_exceeded("the sandbox has no terminal left"));
  }
  Streams ends;
  DSEC_ASSIGN(ends.master, std::move(opened));
  const int master = ends.master.get();
  const int unlocked = 0;
  DSEC_TRY(DSEC_SYS("unlock a terminal", ioctl(master, TIOCSPTLCK, &unlocked)));
  DSEC_ASSIGN(ends.its_in, DSEC_SYS_FD("open a terminal",
                                       ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)));
  DSEC_TRY(give_to(account, ends.its_in));
  DSEC_ASSIGN(ends.its_out, DSEC_SYS_FD("dup", dup(ends.its_in.get())));
  DSEC_ASSIGN(ends.our_in, DSEC_SYS_FD("dup", dup(master)));
  DSEC_ASSIGN(ends.our_out, DSEC_SYS_FD("dup", dup(master)));
  return ends;
}

// The processes of a running program. The handler for its exit keeps it alive.
class Tree : public std::enable_shared_from_this<Tree> {
 public:
  Tree(const Context& context, CommandPtr command, std::unique_ptr<Leaf> leaf)
      : poller_(context.poller),
        workload_(context.workload),
        children_(context.children),
        command_(std::move(command)),
        leaf_(std::move(leaf)),
        cpu_before_(leaf_->cpu_seconds()),
        poll_(context.poller) {}
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree() { workload_.give_back(std::move(leaf_)); }

  Leaf& leaf() { return *leaf_; }

  void on_exit(const Result<int>& status) {
    status_ = status;
    if (!leaf_->was_killed()) conclude(status);
  }

  void kill_all(pid_t pid) {
    kill(pid, SIGKILL);  // it may still be on its way into the leaf
    leaf_->kill_all();
    await_end(pid, poller_.now());
  }

 private:
  void await_end(pid_t pid, Clock::time_point killed_at) {
    const double waited = poller_.seconds_after(killed_at);
    if (leaf_->is_empty() || waited > Leaf::longest_death_seconds) {
      if (waited > report_seconds) children_.write_off(pid);
      if (status_) return conclude(*status_);
    }
    poll_.start(std::max(poll_seconds, waited / 4),
                [self = shared_from_this(), pid, killed_at] { self->await_end(pid, killed_at); });
  }

  void conclude(const Result<int>& status) {
    if (!status) return command_->fail(status.error());
    command_->end(Command::Ending::of_wait_status(*status, leaf_->cpu_seconds() - cpu_before_));
  }

  Poller& poller_;
  Workload& workload_;
  Children& children_;
  CommandPtr command_;
  std::unique_ptr<Leaf> leaf_;
  double cpu_before_;
  std::optional<Result<int>> status_;
  Timer poll_;
};

Result<> start(const Context& context, const CommandPtr& command) {
  command->prepare();
  CommandSpec& spec = command->spec();
  DSEC_ASSIGN(const Account account, context.defaults.account(spec.user));
  DSEC_ASSIGN(const Fd directory, context.defaults.open_directory(spec.cwd));
  StringMap env = context.defaults.environment(account, spec.env);
  if (spec.terminal) env.emplace("TERM", "xterm-256color");
  const Executable executable(spec.argv, env);

  DSEC_ASSIGN(Streams ends, spec.terminal ? open_terminal(account) : open_pipes(spec, account));
  command->set_terminal(std::move(ends.master));
  if (spec.terminal) DSEC_TRY(command->resize(*spec.terminal));

  DSEC_ASSIGN(auto leaf, context.workload.take_leaf());
  const auto tree = std::make_shared<Tree>(context, command, std::move(leaf));
  const ChildSetup setup = {
      .leaf = tree->leaf(),
      .account = account,
      .directory = directory.get(),
      .descriptors = {{ends.its_in.is_open() ? ends.its_in.get() : STDIN_FILENO, STDIN_FILENO},
                      {ends.its_out.get(), STDOUT_FILENO},
                      {(ends.its_err.is_open() ? ends.its_err : ends.its_out).get(),
                       STDERR_FILENO}},
      .input_is_terminal = spec.terminal.has_value(),
      .execs = !spec.watch};
  auto body = [&] {
    if (!spec.watch) return executable.exec();
    return protect_worker() ? watch_directory(*spec.watch, spec.open_stdin) : 1;
  };
  DSEC_ASSIGN(const pid_t pid,
              context.children.start(setup, body,
                                     [tree](const Result<int>& status) { tree->on_exit(status); }));

  command->begin(pid, std::move(ends.our_out), std::move(ends.our_err),
                 [pid, tree = tree.get()] { tree->kill_all(pid); });
  if (ends.our_in.is_open()) {
    command->input().open(std::move(ends.our_in));
    command->input().write(std::move(spec.stdin_data.data), !spec.open_stdin && !spec.terminal, {});
  }
  return {};
}

}  // namespace

void run_program(const Context& context, const CommandPtr& command) {
  if (Result<> started = start(context, command); !started)
    command->fail(std::move(started.error()));
}

}  // namespace dsec::guest
