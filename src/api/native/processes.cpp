#include "api/native/routes.h"

namespace dsec::api {
namespace {

Task<Result<>> exec(Call& call) {
  DSEC_CO_ASSIGN(const auto spec, co_await call.read_json<CommandSpec>());
  auto result = co_await call.services.sandboxes->run(call.caller, call.sandbox(), spec);
  co_return co_await call.reply_json(std::move(result));
}

Task<Result<>> spawn(Call& call) {
  DSEC_CO_ASSIGN(const auto spec, co_await call.read_json<CommandSpec>());
  auto process = co_await call.services.sandboxes->spawn(call.caller, call.sandbox(), spec);
  co_return co_await call.reply_json(std::move(process), 201);
}

Task<Result<>> list(Call& call) {
  auto found = co_await call.services.sandboxes->processes(call.caller, call.sandbox());
  co_return co_await call.reply_items(std::move(found));
}

Task<Result<>> describe(Call& call) {
  auto found =
      co_await call.services.sandboxes->process(call.caller, call.sandbox(), call.process());
  co_return co_await call.reply_json(std::move(found));
}

Task<Result<>> feed(Call& call) {
  DSEC_CO_ASSIGN(const bool close, call.query.flag("close"));
  const auto buffer = std::make_unique_for_overwrite<char[]>(http::piece_bytes);
  const std::span<char> room(buffer.get(), http::piece_bytes);
  bool has_fed = false;
  do {
    DSEC_CO_ASSIGN(const size_t count, co_await call.exchange.read(room));
    const bool closes = close && call.exchange.body_done();
    // The process may have ended on what it has had, and an empty last piece should not fail then.
    if (count == 0 && has_fed && !closes) break;
    const std::string_view bytes(room.data(), count);
    DSEC_CO_TRY(co_await call.services.sandboxes->feed(call.caller, call.sandbox(), call.process(),
                                                       bytes, closes));
    has_fed = true;
  } while (!call.exchange.body_done());
  co_return co_await call.reply_done(Result<>());
}

Task<Result<>> signal(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<SignalRequest>());
  auto done = co_await call.services.sandboxes->signal(call.caller, call.sandbox(), call.process(),
                                                       request);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> resize(Call& call) {
  DSEC_CO_ASSIGN(const auto size, co_await call.read_json<TerminalSize>());
  auto done =
      co_await call.services.sandboxes->resize(call.caller, call.sandbox(), call.process(), size);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> kill(Call& call) {
  auto done = co_await call.services.sandboxes->kill(call.caller, call.sandbox(), call.process());
  co_return co_await call.reply_done(std::move(done));
}

}  // namespace

std::vector<Route> process_routes() {
  return {
      {"POST", "/v1/sandboxes/{id}/exec", exec},
      {"POST", "/v1/sandboxes/{id}/processes", spawn},
      {"GET", "/v1/sandboxes/{id}/processes", list},
      {"GET", "/v1/sandboxes/{id}/processes/{process}", describe},
      {"DELETE", "/v1/sandboxes/{id}/processes/{process}", kill},
      {"GET", "/v1/sandboxes/{id}/processes/{process}/result", wait_for_process},
      {"POST", "/v1/sandboxes/{id}/processes/{process}/stdin", feed, {"close"}},
      {"POST", "/v1/sandboxes/{id}/processes/{process}/signal", signal},
      {"POST", "/v1/sandboxes/{id}/processes/{process}/resize", resize},
      {"GET",
       "/v1/sandboxes/{id}/processes/{process}/stream",
       stream_process,
       {"stdout_offset", "stderr_offset"}},
  };
}

}  // namespace dsec::api
