#include "api/native/routes.h"
#include "api/native/scrubbing.h"

namespace dsec::api {
namespace {

Task<Result<>> list(Call& call) {
  auto found = co_await call.services.images->list(call.caller);
  co_return co_await call.reply_items(std::move(found));
}

Task<Result<>> inspect(Call& call) {
  auto found = co_await call.services.images->inspect(call.caller, call.arguments.at(0));
  co_return co_await call.reply_json(std::move(found));
}

Task<Result<>> remove(Call& call) {
  auto done = co_await call.services.images->remove(call.caller, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> tag(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<TagRequest>());
  auto image = co_await call.services.images->tag(call.caller, request);
  co_return co_await call.reply_json(std::move(image), 201);
}

Task<Result<>> export_archive(Call& call) {
  auto tar = co_await call.services.images->export_archive(call.caller, call.arguments.at(0));
  co_return co_await call.reply_stream("application/x-tar", std::move(tar));
}

Task<Result<>> audit(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<AuditRequest>());
  const leaks::Workshop workshop = workshop_for(call);
  auto found = co_await leaks::audit(workshop, request);
  co_return co_await call.reply_items(std::move(found));
}

Task<Result<>> scrub(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ScrubRequest>());
  const leaks::Workshop workshop = workshop_for(call);
  auto result = co_await leaks::scrub(workshop, request);
  co_return co_await call.reply_json(std::move(result), 201);
}

Task<Result<>> collect_garbage(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<GcRequest>());
  auto report = co_await call.services.images->collect_garbage(call.caller, request);
  co_return co_await call.reply_json(std::move(report));
}

}  // namespace

// Whatever follows /v1/images/ is a name, so the other calls have paths of their own.
std::vector<Route> image_routes() {
  return {
      {"GET", "/v1/images", list},
      {"GET", "/v1/images/{name}", inspect},
      {"DELETE", "/v1/images/{name}", remove},
      {"POST", "/v1/tags", tag},
      {"GET", "/v1/exports/{name}", export_archive},
      {"POST", "/v1/audits", audit},
      {"POST", "/v1/scrubs", scrub},
      {"POST", "/v1/gc", collect_garbage},
  };
}

}  // namespace dsec::api
