#include "api/native/routes.h"

namespace dsec::api {
namespace {

Task<Result<>> pack(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<PackRequest>());
  auto image = co_await call.services.sandboxes.pack_diff(call.caller, call.sandbox(), request);
  co_return co_await call.reply_json(std::move(image), 201);
}

Task<Result<>> set_baseline(Call& call) {
  DSEC_CO_TRY(co_await call.read_json<Empty>());
  auto done = co_await call.services.sandboxes.set_baseline(call.caller, call.sandbox());
  co_return co_await call.reply_done(std::move(done));
}

}  // namespace

std::vector<Route> snapshot_routes() {
  return {
      {"POST", "/v1/sandboxes/{id}/pack", pack},
      {"POST", "/v1/sandboxes/{id}/baseline", set_baseline},
  };
}

}  // namespace dsec::api
