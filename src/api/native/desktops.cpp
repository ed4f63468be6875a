#include "service/desktops.h"

#include "api/native/routes.h"
#include "http/websocket.h"

namespace dsec::api {
namespace {

Task<Result<>> take_screenshot(Call& call) {
  DSEC_CO_ASSIGN(const bool is_unrecorded, call.query.flag("unrecorded"));
  auto picture =
      co_await call.services.desktops->screenshot(call.caller, call.sandbox(), !is_unrecorded);
  co_return co_await call.reply_text("image/png", std::move(picture));
}

Task<Result<>> send_input(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<InputRequest>());
  auto done = co_await call.services.desktops->input(call.caller, call.sandbox(), request);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> read_console(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> after, call.query.whole_number("after"));
  DSEC_CO_ASSIGN(const std::optional<double> wait, call.query.number("wait"));
  auto output = co_await call.services.desktops->read_console(call.caller, call.sandbox(),
                                                              after.value_or(0), wait.value_or(0));
  co_return co_await call.reply_json(std::move(output));
}

Task<Result<>> serve_vnc(Call& call) {
  DSEC_CO_TRY(http::WebSocket::check_handshake(call.exchange));
  DSEC_CO_ASSIGN(const auto server,
                 co_await call.services.desktops->connect_viewer(call.caller, call.sandbox()));
  co_return co_await serve_tunnel(call, *server);
}

}  // namespace

std::vector<Route> desktop_routes() {
  return {
      {"GET", "/v1/sandboxes/{id}/screen", take_screenshot, {"unrecorded"}},
      {"POST", "/v1/sandboxes/{id}/input", send_input},
      {"GET", "/v1/sandboxes/{id}/console", read_console, {"after", "wait"}},
      {"GET", "/v1/sandboxes/{id}/vnc", serve_vnc},
  };
}

}  // namespace dsec::api
