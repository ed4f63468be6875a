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

Task<Result<>> discard(Call& call, const Container& container) {
  const StopRequest at_once;
  DSEC_CO_TRY(co_await call.sandboxes().stop(by_token, container.info.id, at_once));
  co_await call.door().ports().withdraw(container.info.id);
  co_return Result<>();
}

Task<Result<>> publish_and_start(Call& call, const Container& container) {
  const std::string& widest = call.door().settings().publish_address;
  DSEC_CO_TRY(co_await call.door().ports().publish(container, widest, call.token()));
  DSEC_CO_TRY(co_await call.sandboxes().start_main(by_token, container.info.id));
  co_return Result<>();
}

Task<Result<>> launch(Call& call, const Container& container) {
  Result<> started = co_await publish_and_start(call, container);
  if (started) co_return started;
  co_await call.door().ports().withdraw(container.info.id);
  // The CLI waits for that.
  if (container.options.remove_on_exit) best_effort(co_await discard(call, container));
  co_return started;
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

Task<Result<>> remove_container(Call& call) {
  if (call.flag("link")) co_return unsupported("links");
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

// Of the run `run`, which has exited unless the sandbox has gone.
Result<int64_t> exit_code_of(const SandboxInfo& info, int64_t run) {
  const MainProcess main = info.main.value_or(MainProcess());
  if (main.error) return Failure(*main.error);
  const EndReason reason = info.end_reason.value_or(EndReason::stopped);
  const Failure gone = sandbox_gone(concat("the container has ended: ", name_of(reason)), reason);
  if (main.phase() < 2 * run && gone.error().cause != Cause::caller) return gone;
  // Its removal has killed one that was running.
  return main.running ? killed_code : main.exit_code.value_or(0);
}

Object wait_reply(int64_t code) { return {{"StatusCode", code}, {"Error", nullptr}}; }

// A fault of the platform is an error status or, once the head has gone, a reply that is cut off. A
// client may read nothing of a whole one but its code.
Task<Result<>> wait_for_container(Call& call) {
  DSEC_CO_ASSIGN(const Container container, co_await find_container(call, call.subject()));
  const std::string condition = call.text("condition");
  const bool is_plain = condition.empty() || condition == "not-running";
  if (!is_plain && condition != "next-exit" && condition != "removed")
    co_return invalid_request("invalid condition: " + quote(condition));
  // The client starts the container only once it has the head.
  if (!is_plain) DSEC_CO_TRY(co_await call.send(""));
  const int64_t run = is_plain ? container.main.run : phase_of_next_exit(container.main) / 2;
  const int64_t phase = condition == "removed" ? INT64_MAX : 2 * run;
  SandboxInfo info = container.info;
  while (!has_reached(info, phase)) {
    DSEC_CO_ASSIGN(info, co_await await_phase(call.sandboxes(), info, phase));
    if (call.exchange().client_has_gone()) co_return invalid_request("the client has gone");
  }
  DSEC_CO_ASSIGN(const int64_t code, exit_code_of(info, run));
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
