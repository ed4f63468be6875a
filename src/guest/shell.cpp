#include "guest/shell.h"

#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <csignal>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "guest/executable.h"
#include "wire/inherited.h"

namespace dsec::guest {
namespace {

using wire::inherited::covered_dir;

constexpr double poll_seconds = 0.001;

// A shell that has not come back by then ignores the signal or was replaced by `exec`.
constexpr double abandon_seconds = 2;
constexpr double interrupt_seconds = 0.1;

Result<std::string> find_shell() {
  for (const char* path : {"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/bin/sh"}) {
    const Result<Fd> found = open_resolved(AT_FDCWD, path, O_PATH, RESOLVE_NO_MAGICLINKS);
    if (found) return path;
    if (failed_with(found, EIO) || failed_with(found, EMFILE)) return Failure(found.error());
  }
  return caused_by(Cause::sandbox, not_found("the sandbox has neither bash nor /bin/sh"));
}

Result<Fd> make_fifo(const std::string& name, uid_t owner) {
  DSEC_TRY(DSEC_SYS("mkfifo", mkfifoat(covered_dir, name.c_str(), 0600)));
  DSEC_ASSIGN(Fd fifo, open_at(covered_dir, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY));
  struct stat status{};
  DSEC_TRY(DSEC_SYS("stat", fstat(fifo.get(), &status)));
  if (!S_ISFIFO(status.st_mode)) return platform_fault("not a FIFO");
  if (owner != 0) DSEC_TRY(DSEC_SYS("chown", fchown(fifo.get(), owner, -1)));
  return fifo;
}

}  // namespace

Shell::Shell(const Context& context)
    : context_(context), control_(context.poller), poll_(context.poller) {}

void Shell::submit(CommandPtr command) {
  if (current_) command->wait_behind(current_->spec().id.value_or(""));
  queue_.push_back(std::move(command));
  run_next();
}

void Shell::run_next() {
  while (!current_ && !queue_.empty()) {
    CommandPtr next = std::move(queue_.front());
    queue_.pop_front();
    if (next->is_finished()) continue;  // killed while it waited
    current_ = std::move(next);
    if (Result<> started = run(*current_); !started) conclude(Failure(std::move(started.error())));
  }
}

Result<> Shell::run(Command& command) {
  command.prepare();
  const bool is_new = pid_ == 0;
  DSEC_TRY(is_new ? start_process() : leave_earlier_jobs());
  const ShellDialect& dialect = dialect_.value();

  // New FIFOs each time keep an earlier script's background jobs out of this one's output.
  const std::string name = random_hex(16);
  const std::string err_name = command.spec().merge_stderr ? "" : name + "e";
  DSEC_ASSIGN(Fd out, open_fifo(name));
  DSEC_ASSIGN(Fd err, err_name.empty() ? Fd() : open_fifo(err_name));

  std::string text = is_new ? dialect.startup() : "";
  for (const auto& [variable, value] : context_.defaults.changes_since(network_env_))
    text += ShellDialect::change_variable(variable, value);
  network_env_ = context_.defaults.network_env();
  untaken_at_ = is_new ? std::nullopt : std::optional<off_t>(std::ssize(text));
  text += dialect.script_file(command.spec().script.value_or(""), name, err_name, last_status_);
  DSEC_TRY(DSEC_SYS("rewind the script", lseek(script_file_.get(), 0, SEEK_SET)));
  DSEC_TRY(write_all(script_file_.get(), text));
  DSEC_TRY(DSEC_SYS("cut the script", ftruncate(script_file_.get(), std::ssize(text))));

  cpu_before_ = leaf_->cpu_seconds();
  context_.children.choose_cpus_for(pid_);
  ++serial_;
  tell(dialect.run_line(last_status_));
  command.begin(pid_, std::move(out), std::move(err), [this] { abandon_script(); });
  return {};
}

Result<> Shell::start_process() {
  DSEC_ASSIGN(std::string path, find_shell());
  const ShellDialect& dialect = dialect_.emplace(std::move(path));
  DSEC_ASSIGN(const Account account, context_.defaults.account({}));
  DSEC_ASSIGN(const Fd directory, context_.defaults.open_directory({}));
  const Executable executable(dialect.argv(), context_.defaults.environment(account, {}));
  DSEC_ASSIGN(script_file_, DSEC_SYS_FD("memfd_create", memfd_create("script", MFD_CLOEXEC)));
  DSEC_ASSIGN(auto control, make_socket_pair(SOCK_STREAM));
  DSEC_ASSIGN(const Fd fifo_dir, open_at(covered_dir, ".", O_PATH));
  context_.workload.give_back(std::move(leaf_));
  DSEC_ASSIGN(leaf_, context_.workload.take_leaf());

  const ChildSetup setup = {.leaf = *leaf_,
                            .account = account,
                            .directory = directory.get(),
                            .descriptors = {{control.second.get(), STDIN_FILENO},
                                            {STDOUT_FILENO, STDOUT_FILENO},
                                            {STDERR_FILENO, STDERR_FILENO},
                                            {script_file_.get(), dialect.script_fd()},
                                            {fifo_dir.get(), dialect.fifo_dir_fd()}}};
  DSEC_ASSIGN(pid_, context_.children.start(
                        setup, [&] { return executable.exec(); },
                        [this](const Result<int>& status) { on_exit(status); }));
  owner_ = account.uid;
  network_env_ = context_.defaults.network_env();
  last_status_ = 0;
  replies_.clear();
  control_.open(std::move(control.first), [this] { read_status(); });
  control_.wait_for(EPOLLIN);
  return {};
}

// A timeout kills the whole leaf, and must spare the jobs that earlier scripts left there.
Result<> Shell::leave_earlier_jobs() {
  if (leaf_->processes().size() <= 1) return {};
  DSEC_ASSIGN(auto fresh, context_.workload.take_leaf());
  Result<> moved = fresh->move_in(pid_);
  if (moved) std::swap(leaf_, fresh);
  context_.workload.give_back(std::move(fresh));
  return moved;
}

Result<Fd> Shell::open_fifo(const std::string& name) {
  fifos_.push_back(name);
  Result<Fd> fifo = make_fifo(name, owner_);
  if (fifo || failed_with(fifo, EMFILE)) return fifo;
  // Root can reach the directory through the shell's descriptor.
  return caused_by(Cause::sandbox, with_context(fifo.error(), "a script's pipe was tampered with"));
}

ssize_t Shell::send_lines(std::string_view lines) {
  return send(control_.fd(), lines.data(), lines.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

// A shell that cannot be told is of no use, and its exit will answer the script.
void Shell::tell(std::string_view lines) {
  if (send_lines(lines) != std::ssize(lines)) kill(pid_, SIGKILL);
}

void Shell::ask_for_status() {
  const std::string line = ShellDialect::status_line(serial_);
  const ssize_t sent = send_lines(line);
  // The script is running, and its `exec` may have closed the socket. That program must go on.
  if (sent < 0 && errno == EPIPE) return;
  if (sent != std::ssize(line)) kill(pid_, SIGKILL);
}

void Shell::read_status() {
  std::array<char, 256> block;
  const ssize_t count = recv(control_.fd(), block.data(), block.size(), MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) return control_.wait_for(0);
  replies_.append(block.data(), count);

  std::optional<uint8_t> status;
  const std::string prefix = concat(serial_, " ");
  const std::vector<std::string_view> lines = split(replies_, '\n');
  for (const std::string_view line : std::span(lines).first(lines.size() - 1)) {
    if (line == ShellDialect::run_taken && current_) {
      untaken_at_.reset();
      ask_for_status();
    }
    if (line.starts_with(prefix)) status = parse_number<uint8_t>(line.substr(prefix.size()));
  }
  replies_ = std::string(lines.back().substr(0, block.size()));
  if (!status || !current_) return;

  last_status_ = *status;
  if (doomed_) {
    ending_ = Command::Ending{.signal = SIGKILL};
    return;
  }
  conclude(
      Command::Ending{.exit_code = *status, .cpu_seconds = leaf_->cpu_seconds() - cpu_before_});
  run_next();
}

void Shell::on_exit(const Result<int>& status) {
  pid_ = 0;
  control_.close();
  script_file_.reset();
  Command::Ending ending;
  if (status && leaf_) {
    ending = Command::Ending::of_wait_status(*status, leaf_->cpu_seconds() - cpu_before_);
  }
  ending.shell_ended = true;
  if (doomed_) {
    ending_ = Command::Ending{.signal = SIGKILL, .shell_ended = true};
    return;
  }
  context_.workload.give_back(std::move(leaf_));
  if (!current_) return;
  conclude(status ? Result<Command::Ending>(ending) : Failure(status.error()));
  run_next();
}

// On a busy host the time can run out before the shell has woken, and bash dies of a signal that it
// gets at its prompt. It speaks before it opens the file, so silence after the cut means that it
// will find no script.
bool Shell::withdraw_script() {
  auto is_silent = [&] {
    char byte = 0;
    return recv(control_.fd(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
  };
  return untaken_at_ && is_silent() && ftruncate(script_file_.get(), *untaken_at_) == 0 &&
         is_silent();
}

void Shell::abandon_script() {
  const bool is_withdrawn = withdraw_script();
  // The shell acts on the signal as soon as the child that it waits for is dead.
  if (!is_withdrawn) kill(pid_, abandon_signal);
  doomed_ = std::move(leaf_);
  if (auto fresh = context_.workload.take_leaf()) {
    leaf_ = std::move(*fresh);
    best_effort(leaf_->move_in(pid_));  // else it dies with the rest
  }
  doomed_->kill_all();
  ++serial_;  // an answer to the script's own question could come before the signal takes effect
  abandoned_at_ = context_.poller.now();
  interrupted_ = is_withdrawn;  // there is nothing to interrupt
  poll_.start(poll_seconds, [this] { await_abandoned(); });
}

void Shell::await_abandoned() {
  // The shell may have forked once more before it noticed.
  bool strays = false;
  for (const pid_t pid : leaf_ ? leaf_->processes() : std::vector<pid_t>()) {
    if (pid != pid_) strays = kill(pid, SIGKILL) == 0 || strays;
  }
  const double waited = context_.poller.seconds_after(abandoned_at_);
  const bool out_of_patience = waited > Leaf::longest_death_seconds;
  if (out_of_patience || (waited > abandon_seconds + 1 && (!leaf_ || leaf_->is_empty()))) {
    context_.children.write_off(pid_);
  }
  if (ending_ && (out_of_patience || (!strays && doomed_->is_empty()))) {
    Command::Ending ending = *ending_;
    ending.cpu_seconds = doomed_->cpu_seconds() - cpu_before_;
    ending_.reset();
    doomed_.reset();
    conclude(ending);
    return run_next();
  }
  if (waited > abandon_seconds && leaf_ && (!ending_ || strays)) {
    control_.wait_for(0);  // only its exit counts now
    if (pid_ != 0) ending_.reset();
    leaf_->kill_all();
  } else if (!ending_ && pid_ != 0) {
    prod(waited);
  }
  poll_.start(std::max(poll_seconds, waited / 4), [this] { await_abandoned(); });
}

void Shell::prod(double waited) {
  kill(pid_, SIGCONT);
  // A builtin that blocks, such as `read`, yields to nothing else.
  if (waited > interrupt_seconds && !std::exchange(interrupted_, true)) {
    kill(pid_, SIGINT);
    ++serial_;
  }
  // Asked again each time: dash drops its pending input when it is interrupted.
  tell("\n" + ShellDialect::status_line(serial_));
}

void Shell::conclude(const Result<Command::Ending>& ending) {
  const CommandPtr command = std::move(current_);
  ending ? command->end(*ending) : command->fail(ending.error());
  for (const std::string& name : std::exchange(fifos_, {})) unlinkat(covered_dir, name.c_str(), 0);
}

}  // namespace dsec::guest
