#include "api/native/routes.h"
#include "service/rollouts.h"

namespace dsec::api {
namespace {

Task<Result<>> trajectory(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> after, call.query.whole_number("after"));
  DSEC_CO_ASSIGN(const bool omits_content, call.query.flag("omit_content"));
  const TrajectoryRequest request = {.after = after.value_or(0), .with_content = !omits_content};
  auto page = co_await call.services.rollouts->trajectory(call.caller, call.sandbox(), request);
  co_return co_await call.reply_json(std::move(page));
}

Task<Result<>> annotate(Call& call) {
  // A rollout's tokens can be more values than other JSON may have.
  DSEC_CO_ASSIGN(const std::string value, co_await call.read_text());
  auto done = co_await call.services.rollouts->annotate(call.caller, call.sandbox(),
                                                        call.arguments.at(1), value);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> annotations(Call& call) {
  Result<Annotations> reply;
  DSEC_CO_ASSIGN(reply->items,
                 co_await call.services.rollouts->annotations(call.caller, call.sandbox()));
  co_return co_await call.reply_json(std::move(reply));
}

Task<Result<>> extend(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ExtendRequest>());
  auto done = co_await call.services.rollouts->extend(call.caller, call.sandbox(), request.seconds);
  co_return co_await call.reply_done(std::move(done));
}

}  // namespace

std::vector<Route> history_routes() {
  return {
      {"GET", "/v1/sandboxes/{id}/trajectory", trajectory, {"after", "omit_content"}},
      {"PUT", "/v1/sandboxes/{id}/annotations/{name}", annotate},
      {"GET", "/v1/sandboxes/{id}/annotations", annotations},
      {"POST", "/v1/sandboxes/{id}/extend", extend},
  };
}

}  // namespace dsec::api
