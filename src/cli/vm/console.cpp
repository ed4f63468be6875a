#include "cli/vm/console.h"

#include <sys/eventfd.h>

#include <array>

#include "base/syscall.h"
#include "cli/connection.h"
#include "cli/output.h"
#include "cli/signal_guard.h"
#include "cli/terminal.h"
#include "service/desktops.h"

namespace dsec::cli {
namespace {

constexpr char leave_key = '\x1d';  // Ctrl-]
constexpr double console_wait_seconds = 30;

// With no wait it ends once it has shown what there is.
Task<Result<>> show_console(Desktops& desktops, std::string id, double wait_seconds) {
  for (int64_t after = 0;;) {
    const Result<ConsoleOutput> output =
        co_await desktops.read_console(me, id, after, wait_seconds);
    // A machine that is off has no more to say.
    if (!output && after > 0 && wait_seconds == 0) co_return Result<>();
    DSEC_CO_TRY(output);
    if (output->data.data.empty() && wait_seconds == 0) co_return Result<>();
    DSEC_CO_TRY(write_out(STDOUT_FILENO, output->data.data));
    after = output->end;
  }
}

Result<> feed_console(Desktops& desktops, const std::string& id, const Fd& stop) {
  std::array<char, 4 * KiB> buffer{};
  while (wait_readable(STDIN_FILENO, stop)) {
    DSEC_ASSIGN(const ssize_t count,
                DSEC_SYS("read", read(STDIN_FILENO, buffer.data(), buffer.size())));
    const std::string_view bytes(buffer.data(), count);
    const InputRequest request = {
        .actions = {{.kind = InputKind::console,
                     .text = {std::string(bytes.substr(0, bytes.find(leave_key)))}}}};
    if (!request.actions[0].text.data.empty()) DSEC_TRY(block_on(desktops.input(me, id, request)));
    if (bytes.empty() || bytes.contains(leave_key)) break;
  }
  return {};
}

}  // namespace

Result<int> run_console(const ConsoleOptions& options) {
  DSEC_ASSIGN(const auto signals, SignalGuard::start());
  DSEC_ASSIGN(Client client, connect());
  DSEC_ASSIGN(const std::string id, find_sandbox(client, options.sandbox));
  if (!options.interactive) {
    DSEC_TRY(block_on(show_console(client.desktops(), id, 0)));
    return 0;
  }
  DSEC_ASSIGN(const Fd stop, DSEC_SYS_FD("eventfd", eventfd(0, EFD_CLOEXEC)));
  if (isatty(STDIN_FILENO) != 0) report("Ctrl-] leaves the console");
  const RawTerminal terminal;
  const auto restore_on_exit = signals->before_exit([&] { terminal.restore(); });
  terminal.enter();
  const Event has_left;
  Result<> fed;
  std::thread feeder([&] {
    fed = feed_console(client.desktops(), id, stop);
    has_left.set();
  });
  const auto shown =
      wait_until(has_left, never, show_console(client.desktops(), id, console_wait_seconds));
  eventfd_write(stop.get(), 1);
  feeder.join();
  DSEC_TRY(shown.value_or(fed));
  return 0;
}

}  // namespace dsec::cli
