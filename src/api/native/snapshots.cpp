#include "api/native/routes.h"
#include "api/native/scrubbing.h"

namespace dsec::api {
namespace {

Task<Result<>> pack(Call& call) {
  DSEC_CO_ASSIGN(const auto body, co_await read_with_scrub<PackRequest>(call));
  PackRequest request = body.request;
  const leaks::MakeImage pack_as = [&](const std::string& name) {
    request.name = name;
    return call.services.sandboxes->pack_diff(call.caller, call.sandbox(), request);
  };
  const leaks::Workshop workshop = workshop_for(call);
  Result<ImageInfo> image;
  if (body.scrub) {
    DSEC_CO_ASSIGN(const SandboxInfo info,
                   co_await call.services.sandboxes->info(call.caller, call.sandbox()));
    image = co_await leaks::make_scrubbed(workshop, pack_as, body.request.name, body.keep,
                                          info.spec.workdir);
  } else {
    image = co_await pack_as(body.request.name);
  }
  co_return co_await call.reply_json(std::move(image), 201);
}

Task<Result<>> set_baseline(Call& call) {
  DSEC_CO_ASSIGN(const auto body, co_await read_with_scrub<Empty>(call));
  const leaks::Workshop workshop = workshop_for(call);
  if (body.scrub) DSEC_CO_TRY(co_await leaks::scrub_in_place(workshop, call.sandbox(), body.keep));
  auto done = co_await call.services.sandboxes->set_baseline(call.caller, call.sandbox());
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
