#include <csignal>

#include "api/docker/filters.h"
#include "api/docker/options.h"
#include "api/docker/published_ports.h"
#include "api/docker/routes.h"
#include "async/event.h"
#include "base/text.h"
#include "http/together.h"
#include "model/pause.h"

namespace dsec::api::docker {
namespace {

constexpr int64_t usual_stop_seconds = 10;
constexpr int64_t killed_code = 128 + SIGKILL;
// What Docker's CLI exits with when the fault is not the command's.
constexpr int64_t daemon_error_code = 125;

Task<Result<>> launch(Call& call, const Container& container) {
  PublishedPorts& ports = call.door().ports();
  DSEC_CO_TRY(
      co_await ports.publish(container, call.door().settings().publish_address, call.token()));
  const Result<SandboxInfo> started =
      co_await call.sandboxes().start_main(by_token, container.info.id);
  if (started) co_return Result<>();
  co_await ports.withdraw(container.info.id);
  co_return Failure(started.error());
}

Task<Result<>> await_exit(Call& call, Container& container) {
  const int64_t phase = 2 * container.main.run;
  while (!has_reached(container.info, phase)) {
    DSEC_CO_ASSIGN(container.info, co_await await_phase(call.sandboxes(), container.info, phase));
  }
  container.main = container.info.main.value_or(MainProcess());
  co_return Result<>();
}

// With AutoRemove it may be gone as soon as it has exited.
Task<Result<>> send_signal(Call& call, const Container& container, int64_t number) {
  const SignalRequest request = {number};
  const std::string process = container.process();
  Result<> sent = co_await call.sandboxes().signal(by_token, container.info.id, process, request);
  co_return !sent && sent.error().reason == EndReason::stopped ? Result<>() : sent;
}

Task<Result<>> halt(Call& call, Container& container) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> given, call.number("t"));
  const int64_t seconds = given.value_or(container.notes.stop_timeout.value_or(usual_stop_seconds));
  std::string name = call.text("signal");
  if (name.empty()) name = container.notes.stop_signal;
  DSEC_CO_ASSIGN(const int64_t number, signal_named(name.empty() ? "TERM" : name));
  DSEC_CO_TRY(co_await send_signal(call, container, number));

  const Event exited;
  const Container before = container;
  Result<> outcome;
  auto await = [&]() -> Task<> {
    outcome = co_await await_exit(call, container);
    exited.set();
  };
  auto insist = [&]() -> Task<> {
    const bool is_over = co_await exited.wait(
        seconds < 0 || seconds > INT32_MAX ? never : after_seconds(static_cast<double>(seconds)));
    if (!is_over) best_effort(co_await send_signal(call, before, SIGKILL));
  };
  co_await http::together(await(), insist());
  co_return outcome;
}

Task<Result<>> start_container(Call& call) {
  DSEC_CO_ASSIGN(const Container container, co_await find_container(call, call.subject()));
  if (container.state() == "paused")
    co_return conflict("cannot start a paused container, try unpause instead");
  if (container.main.running) co_return co_await call.reply_status(304);
  DSEC_CO_TRY(co_await launch(call, container));
  co_return co_await call.reply_status(204);
}

Task<Result<>> stop_container(Call& call) {
  DSEC_CO_ASSIGN(Container container, co_await find_container(call, call.subject()));
  if (!container.main.running) co_return co_await call.reply_status(304);
  DSEC_CO_TRY(co_await halt(call, container));
  co_await call.door().ports().withdraw(container.info.id);
  co_return co_await call.reply_status(204);
}

Task<Result<>> restart_container(Call& call) {
  DSEC_CO_ASSIGN(Container container, co_await find_container(call, call.subject()));
  if (container.options.remove_on_exit && container.main.run > 0)
    co_return unsupported("restarting a container with AutoRemove");
  if (container.main.running) DSEC_CO_TRY(co_await halt(call, container));
  DSEC_CO_TRY(co_await launch(call, container));
  co_return co_await call.reply_status(204);
}

Task<Result<>> kill_container(Call& call) {
  DSEC_CO_ASSIGN(const int64_t number,
                 signal_named(call.text("signal").empty() ? "KILL" : call.text("signal")));
  DSEC_CO_ASSIGN(Container container, co_await find_container(call, call.subject()));
  DSEC_CO_TRY(container.check_runs());
  DSEC_CO_TRY(co_await send_signal(call, container, number));
  if (number == SIGKILL) {
    DSEC_CO_TRY(co_await await_exit(call, container));
    co_await call.door().ports().withdraw(container.info.id);
  }
  co_return co_await call.reply_status(204);
}

Task<Result<>> discard(Call& call, const Container& container) {
  const StopRequest at_once;
  DSEC_CO_TRY(co_await call.sandboxes().stop(by_token, container.info.id, at_once));
  co_await call.door().ports().withdraw(container.info.id);
  co_return Result<>();
}

Task<Result<>> remove_container(Call& call) {
  const Result<Container> found = co_await find_container(call, call.subject());
  // Nothing is left of one that the platform has lost.
  if (!found && found.error().code == ErrorCode::sandbox_gone)
    co_return co_await call.reply_status(204);
  DSEC_CO_TRY(found);
  if (found->main.running && !call.flag("force")) {
    co_return conflict(concat("cannot remove container \"/", found->name, "\": container is ",
                              found->state(),
                              ": stop the container before removing or force remove"));
  }
  DSEC_CO_TRY(co_await discard(call, *found));
  co_return co_await call.reply_status(204);
}

Task<Result<>> prune_containers(Call& call) {
  DSEC_CO_ASSIGN(const Filters filters, Filters::parse(call.text("filters"), "label"));
  const SandboxFilter every;
  DSEC_CO_ASSIGN(const std::vector<Container> containers, co_await list_containers(call, every));
  Array removed;
  for (const Container& each : containers) {
    if (each.main.running || !filters.passes_labels(each.labels())) continue;
    DSEC_CO_TRY(co_await discard(call, each));
    removed.emplace_back(each.id());
  }
  Object reply;
  reply["ContainersDeleted"] = std::move(removed);
  reply["SpaceReclaimed"] = 0;
  co_return co_await call.reply(std::move(reply));
}

Task<Result<>> pause_container(Call& call) {
  DSEC_CO_ASSIGN(const Container container, co_await find_container(call, call.subject()));
  DSEC_CO_TRY(container.check_runs());
  if (container.is_paused())
    co_return conflict(concat("Container ", container.id(), " is already paused"));
  DSEC_CO_TRY(co_await call.sandboxes().pause(by_token, container.info.id));
  co_return co_await call.reply_status(204);
}

Task<Result<>> unpause_container(Call& call) {
  DSEC_CO_ASSIGN(const Container container, co_await find_container(call, call.subject()));
  if (!container.is_paused())
    co_return conflict(concat("Container ", container.id(), " is not paused"));
  DSEC_CO_TRY(co_await call.sandboxes().resume(by_token, container.info.id));
  co_return co_await call.reply_status(204);
}

Result<int64_t> exit_code_of(const SandboxInfo& info) {
  const MainProcess main = info.main.value_or(MainProcess());
  if (main.error) return Failure(*main.error);
  if (!main.running) return main.exit_code.value_or(0);
  const EndReason reason = info.end_reason.value_or(EndReason::stopped);
  const Failure gone = sandbox_gone(concat("the container has ended: ", name_of(reason)), reason);
  // Its removal has killed it.
  if (gone.error().cause == Cause::caller) return killed_code;
  return gone;
}

Task<Result<int64_t>> await_code(Call& call, SandboxInfo info, int64_t phase) {
  while (!has_reached(info, phase)) {
    DSEC_CO_ASSIGN(info, co_await await_phase(call.sandboxes(), info, phase));
    if (call.exchange().client_has_gone()) co_return invalid_request("the client has gone");
  }
  co_return exit_code_of(info);
}

Object wait_reply(const Result<int64_t>& code) {
  if (code) return {{"StatusCode", *code}, {"Error", nullptr}};
  return {{"StatusCode", daemon_error_code}, {"Error", Object{{"Message", code.error().message}}}};
}

Task<Result<>> wait_for_container(Call& call) {
  DSEC_CO_ASSIGN(const Container container, co_await find_container(call, call.subject()));
  const std::string condition = call.text("condition");
  // A client that reads only the code must get no reply at all for a fault of the platform.
  if (condition.empty() || condition == "not-running") {
    DSEC_CO_ASSIGN(const int64_t code,
                   co_await await_code(call, container.info, 2 * container.main.run));
    co_return co_await call.reply(wait_reply(code));
  }
  if (condition != "next-exit" && condition != "removed")
    co_return invalid_request("invalid condition: " + quote(condition));
  // The client starts the container only once it has the head.
  DSEC_CO_TRY(co_await call.send(""));
  const int64_t phase = condition == "removed" ? INT64_MAX : phase_of_next_exit(container.main);
  const Result<int64_t> code = co_await await_code(call, container.info, phase);
  DSEC_CO_TRY(co_await call.send_line(wait_reply(code)));
  co_return co_await call.exchange().finish_reply();
}

}  // namespace

std::vector<Route> lifecycle_routes() {
  return {
      {"POST", "/containers/prune", prune_containers},
      {"POST", "/containers/*/start", start_container},
      {"POST", "/containers/*/stop", stop_container},
      {"POST", "/containers/*/restart", restart_container},
      {"POST", "/containers/*/kill", kill_container},
      {"POST", "/containers/*/pause", pause_container},
      {"POST", "/containers/*/unpause", unpause_container},
      {"POST", "/containers/*/wait", wait_for_container},
      {"DELETE", "/containers/*", remove_container},
  };
}

}  // namespace dsec::api::docker
