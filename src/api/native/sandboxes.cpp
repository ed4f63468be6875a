#include "api/native/routes.h"
#include "base/text.h"
#include "model/pause.h"

namespace dsec::api {
namespace {

constexpr int64_t longest_page = 10000;

Task<Result<>> create(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<CreateRequest>());
  auto made = co_await call.services.sandboxes->create(call.caller, request);
  co_return co_await call.reply_items(std::move(made), 201);
}

Task<Result<>> cancel_create(Call& call) {
  auto done = co_await call.services.sandboxes->cancel_create(call.caller, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> list(Call& call) {
  DSEC_CO_ASSIGN(const SandboxFilter filter, sandbox_filter_in(call.query));
  Result<SandboxPage> page;
  DSEC_CO_ASSIGN(page->items, co_await call.services.sandboxes->list(call.caller, filter));
  if (filter.limit == std::ssize(page->items)) page->next = page->items.back().id;
  co_return co_await call.reply_json(std::move(page));
}

Task<Result<>> info(Call& call) {
  auto found = co_await call.services.sandboxes->info(call.caller, call.sandbox());
  co_return co_await call.reply_json(std::move(found));
}

Task<Result<>> stop(Call& call) {
  StopRequest request;
  DSEC_CO_ASSIGN(request.keep_for, call.query.number("keep_for"));
  auto done = co_await call.services.sandboxes->stop(call.caller, call.sandbox(), request);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> set_lifetime(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<LifetimeRequest>());
  auto done = co_await call.services.sandboxes->set_lifetime(call.caller, call.sandbox(), request);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> start_main(Call& call) {
  auto started = co_await call.services.sandboxes->start_main(call.caller, call.sandbox());
  co_return co_await call.reply_json(std::move(started));
}

Task<Result<>> await_main(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> phase, call.query.whole_number("phase"));
  auto found =
      co_await call.services.sandboxes->await_main(call.caller, call.sandbox(), phase.value_or(-1));
  co_return co_await call.reply_json(std::move(found));
}

Task<Result<>> pause_sandbox(Call& call) {
  auto result = co_await call.services.sandboxes->pause(call.caller, call.sandbox());
  co_return co_await call.reply_json(std::move(result));
}

Task<Result<>> resume_sandbox(Call& call) {
  auto done = co_await call.services.sandboxes->resume(call.caller, call.sandbox());
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> fork_sandbox(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ForkRequest>());
  auto made = co_await call.services.sandboxes->fork(call.caller, call.sandbox(), request);
  co_return co_await call.reply_items(std::move(made), 201);
}

}  // namespace

Result<std::optional<SandboxState>> sandbox_state_in(const Query& query) {
  DSEC_ASSIGN(const std::optional<std::string> name, query.text("state"));
  if (!name) return std::nullopt;
  if (const std::optional<SandboxState> state = enum_named<SandboxState>(*name)) return state;
  constexpr auto names = names_of(SandboxState{});
  const std::vector<std::string> choices(names.begin(), names.end());
  return bad_parameter("state", "one of " + join(choices, ", "), *name);
}

Result<SandboxFilter> sandbox_filter_in(const Query& query) {
  SandboxFilter filter;
  DSEC_ASSIGN(filter.job, query.text("job"));
  DSEC_ASSIGN(filter.state, sandbox_state_in(query));
  DSEC_ASSIGN(filter.with_usage, query.flag("usage"));
  for (const std::string& label : query.all("label")) {
    const size_t equals = label.find('=');
    if (equals == std::string::npos) return bad_parameter("label", "NAME=VALUE", label);
    if (!filter.labels.emplace(label.substr(0, equals), label.substr(equals + 1)).second) {
      return bad_parameter("label", "given once for each name", label);
    }
  }
  DSEC_ASSIGN(filter.limit, query.whole_number("limit"));
  if (filter.limit && (*filter.limit < 1 || *filter.limit > longest_page))
    return bad_parameter("limit", concat("from 1 to ", longest_page), concat(*filter.limit));
  DSEC_ASSIGN(const std::optional<std::string> after, query.text("after"));
  if (after && !filter.limit) return invalid_request("the parameter after goes with limit");
  filter.after = after.value_or("");
  return filter;
}

std::vector<Route> sandbox_routes() {
  return {
      {"POST", "/v1/sandboxes", create},
      {"DELETE", "/v1/creates/{request_id}", cancel_create},
      {"GET", "/v1/sandboxes", list, {"job", "state", "label", "usage", "limit", "after"}},
      {"GET", "/v1/sandboxes/{id}", info},
      {"DELETE", "/v1/sandboxes/{id}", stop, {"keep_for"}},
      {"PUT", "/v1/sandboxes/{id}/lifetime", set_lifetime},
      {"POST", "/v1/sandboxes/{id}/main", start_main},
      {"GET", "/v1/sandboxes/{id}/main", await_main, {"phase"}},
      {"POST", "/v1/sandboxes/{id}/pause", pause_sandbox},
      {"POST", "/v1/sandboxes/{id}/resume", resume_sandbox},
      {"POST", "/v1/sandboxes/{id}/fork", fork_sandbox},
  };
}

}  // namespace dsec::api
