#include "api/native/routes.h"
#include "model/event_log.h"
#include "model/grading.h"

namespace dsec::api {
namespace {

Task<Result<>> set_network(Call& call) {
  DSEC_CO_ASSIGN(const auto rules, co_await call.read_json<NetworkRules>());
  auto done = co_await call.services.sandboxes->set_network(call.caller, call.sandbox(), rules);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> set_endpoint(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<EndpointRequest>());
  auto done = co_await call.services.sandboxes->set_endpoint(call.caller, call.arguments.at(0),
                                                             call.arguments.at(1), request);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> changes(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ChangesRequest>());
  auto found = co_await call.services.sandboxes->changes(call.caller, call.sandbox(), request);
  co_return co_await call.reply_json(std::move(found));
}

Task<Result<>> grade(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<GradeRequest>());
  auto graded = co_await call.services.sandboxes->grade(call.caller, call.sandbox(), request);
  co_return co_await call.reply_json(std::move(graded));
}

Task<Result<>> events(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> after, call.query.whole_number("after"));
  auto log =
      co_await call.services.sandboxes->events(call.caller, call.sandbox(), after.value_or(0));
  co_return co_await call.reply_json(std::move(log));
}

}  // namespace

std::vector<Route> guard_routes() {
  return {
      {"PUT", "/v1/sandboxes/{id}/network", set_network},
      {"PUT", "/v1/jobs/{job}/endpoints/{name}", set_endpoint},
      {"POST", "/v1/sandboxes/{id}/changes", changes},
      {"POST", "/v1/sandboxes/{id}/grade", grade},
      {"GET", "/v1/sandboxes/{id}/events", events, {"after"}},
  };
}

}  // namespace dsec::api
