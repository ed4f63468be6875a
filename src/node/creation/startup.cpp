#include "node/creation/startup.h"

#include <algorithm>
#include <boost/asio/this_coro.hpp>

#include "backends/desktop.h"
#include "base/text.h"
#include "node/calls/guest_link.h"

namespace dsec::node {
namespace {

using wire::FrameType;

constexpr double answer_seconds = 120;
constexpr std::string_view check_id = "ready-check";

class Guest {
 public:
  Guest(backends::Backend& backend, std::string handle)
      : backend_(backend), handle_(std::move(handle)) {}

  template <class Reply>
  Task<Result<Reply>> ask(FrameType type, std::string request, double seconds = 0) const {
    DSEC_CO_ASSIGN(GuestLink link, co_await GuestLink::open(backend_, handle_));
    link.socket().close_at(after_seconds(seconds + answer_seconds));
    DSEC_CO_ASSIGN(const std::string reply, co_await link.ask(type, request));
    co_return wire::decode<Reply>(reply);
  }

 private:
  backends::Backend& backend_;
  std::string handle_;
};

std::string summary(const CommandResult& result) {
  std::string_view output = trim(result.stdout_data.data);
  if (const std::string_view errors = trim(result.stderr_data.data); !errors.empty())
    output = errors;
  output.remove_prefix(output.size() - std::min<size_t>(output.size(), 250));
  const std::string ending = result.exit_code ? concat("exit code ", *result.exit_code) : "no exit";
  return output.empty() ? ending : concat(ending, " after ", quote(output));
}

// An entrypoint that exits with 0 may have left a daemon, but one that failed will never be ready.
Task<Result<>> check_entrypoint(const Guest& guest) {
  DSEC_CO_ASSIGN(const auto listing,
                 co_await guest.ask<Listing<ProcessInfo>>(FrameType::processes, ""));
  if (listing.items.empty() || listing.items[0].running || listing.items[0].exit_code == 0)
    co_return Result<>();
  const wire::ProcessRequest main = {.id = std::string(main_process_id)};
  DSEC_CO_ASSIGN(const CommandResult result,
                 co_await guest.ask<CommandResult>(FrameType::wait, wire::encode(main)));
  co_return caused_by(
      Cause::sandbox,
      invalid_request("the entrypoint ended before the sandbox was ready: " + summary(result)));
}

Task<Result<>> await_ready(const Guest& guest, const Plan& plan, const Event& abandoned) {
  const Deadline deadline = plan.launch.deadline;
  const double spent = plan.timeout + seconds_since(deadline);
  CommandSpec check = {.argv = plan.launch.spec.ready_command,
                       .max_output_bytes = 4 * KiB,
                       .id = std::string(check_id)};
  for (double pause = 0.005;; pause = std::min(2 * pause, 0.25)) {
    check.timeout = std::max(-seconds_since(deadline), 0.05);
    const double asked_at = unix_seconds();
    DSEC_CO_ASSIGN(CommandResult ran, co_await guest.ask<CommandResult>(
                                          FrameType::run, wire::encode(check), *check.timeout));
    DSEC_CO_ASSIGN(const CommandResult result,
                   judge_command(std::move(ran), plan.health.trouble_since(asked_at)));
    if (result.exit_code == 0) co_return Result<>();
    DSEC_CO_TRY(co_await check_entrypoint(guest));
    const bool give_up = co_await abandoned.wait(std::min(after_seconds(pause), deadline));
    if (give_up || Clock::now() >= deadline) {
      if (spent > 1 + (plan.timeout / 10) && plan.launch.spec.backend != BackendKind::fullvm) {
        co_return overloaded(
            concat("the node took ", static_cast<int64_t>(spent),
                   " s of the timeout, and ready_command did not pass in the rest"));
      }
      co_return caused_by(
          Cause::sandbox,
          invalid_request("ready_command did not pass before the timeout: " + summary(result)));
    }
  }
}

// A check may block for the whole timeout, and must not hold up a create that is called off.
Task<> kill_check_when_abandoned(Guest guest, Event abandoned, std::weak_ptr<void> checking) {
  co_await abandoned.wait();
  if (checking.expired()) co_return;
  const wire::ProcessRequest check = {.id = std::string(check_id)};
  best_effort(co_await guest.ask<Empty>(FrameType::kill, wire::encode(check)));
}

Task<Result<>> start_commands(const Guest& guest, const Plan& plan, const Event& abandoned) {
  if (!plan.main_command.empty()) {
    const CommandSpec main = {.argv = plan.main_command, .id = std::string(main_process_id)};
    DSEC_CO_TRY(co_await guest.ask<ProcessInfo>(FrameType::spawn, wire::encode(main)));
  }
  if (plan.launch.spec.ready_command.empty()) co_return Result<>();
  const auto checking = std::make_shared<Empty>();
  const Executor executor = co_await boost::asio::this_coro::executor;
  detach(executor, kill_check_when_abandoned(guest, abandoned, checking));
  co_return co_await await_ready(guest, plan, abandoned);
}

// Its guest starts with its system, if at all, and a first boot may end in another.
Task<Result<>> start_commands_in_full_vm(backends::Backend& backend, const std::string& handle,
                                         const Plan& plan, const Event& abandoned) {
  const Guest guest(backend, handle);
  const Deadline deadline = plan.launch.deadline;
  for (;;) {
    const auto answer = co_await guest.ask<Listing<ProcessInfo>>(FrameType::processes, "");
    Result<> done;
    if (answer) {
      done = co_await start_commands(guest, plan, abandoned);
    } else {
      done = Failure(answer.error());
    }
    if (done) co_return done;
    Error error = std::move(done.error());
    if (error.system_errno == ECONNREFUSED) {
      const std::optional<backends::Demise> demise = backend.demise(handle);
      if (!demise) co_return Failure(error);
      std::string_view said = trim(demise->console_log);
      said.remove_prefix(said.size() - std::min<size_t>(said.size(), 250));
      co_return caused_by(Cause::sandbox,
                          invalid_request("the machine ended as it booted: " + quote(said)));
    }
    const bool has_lost_guest = !answer || error.system_errno != 0;
    if (error.system_errno != 0) error.cause = Cause::sandbox;
    if (!has_lost_guest || backend.desktop(handle)->is_off()) co_return Failure(error);
    const bool give_up = co_await abandoned.wait(std::min(after_seconds(0.1), deadline));
    if (give_up || Clock::now() >= deadline)
      co_return with_context(error, "the machine was not ready by the timeout");
  }
}

}  // namespace

Task<Result<>> start_up(backends::Backend& backend, const backends::Started& started,
                        const Plan& plan, const Event& abandoned) {
  const Guest guest(backend, started.handle);
  if (!started.is_configured)
    DSEC_CO_TRY(co_await guest.ask<Empty>(FrameType::configure, wire::encode(plan.launch.guest)));
  const SandboxSpec& spec = plan.launch.spec;
  if (plan.main_command.empty() && spec.ready_command.empty()) co_return Result<>();
  if (spec.backend != BackendKind::fullvm)
    co_return co_await start_commands(guest, plan, abandoned);
  co_return co_await start_commands_in_full_vm(backend, started.handle, plan, abandoned);
}

}  // namespace dsec::node
