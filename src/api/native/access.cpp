#include "service/access.h"

#include "api/native/routes.h"

namespace dsec::api {
namespace {

Task<Result<>> describe_caller(Call& call) {
  auto result = co_await call.services.access->identity(call.caller);
  co_return co_await call.reply_json(std::move(result));
}

Task<Result<>> list_projects(Call& call) {
  auto result = co_await call.services.access->projects(call.caller);
  co_return co_await call.reply_items(std::move(result));
}

Task<Result<>> set_project(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ProjectRequest>());
  auto result =
      co_await call.services.access->set_project(call.caller, call.arguments.at(0), request);
  co_return co_await call.reply_json(std::move(result));
}

Task<Result<>> remove_project(Call& call) {
  auto result = co_await call.services.access->remove_project(call.caller, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(result));
}

Task<Result<>> list_principals(Call& call) {
  auto result = co_await call.services.access->principals(call.caller);
  co_return co_await call.reply_items(std::move(result));
}

Task<Result<>> set_principal(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<PrincipalRequest>());
  auto result =
      co_await call.services.access->set_principal(call.caller, call.arguments.at(0), request);
  co_return co_await call.reply_json(std::move(result));
}

Task<Result<>> remove_principal(Call& call) {
  auto result = co_await call.services.access->remove_principal(call.caller, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(result));
}

Task<Result<>> list_tokens(Call& call) {
  auto result = co_await call.services.access->tokens(call.caller);
  co_return co_await call.reply_items(std::move(result));
}

Task<Result<>> issue_token(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<TokenRequest>());
  auto result = co_await call.services.access->issue_token(call.caller, request);
  co_return co_await call.reply_json(std::move(result), 201);
}

Task<Result<>> revoke_token(Call& call) {
  auto result = co_await call.services.access->revoke_token(call.caller, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(result));
}

Task<Result<>> read_audit_log(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> after, call.query.whole_number("after"));
  auto result = co_await call.services.access->audit_log(call.caller, after.value_or(0));
  co_return co_await call.reply_json(std::move(result));
}

}  // namespace

std::vector<Route> access_routes() {
  return {
      {"GET", "/v1/identity", describe_caller},
      {"GET", "/v1/projects", list_projects},
      {"PUT", "/v1/projects/{project}", set_project},
      {"DELETE", "/v1/projects/{project}", remove_project},
      {"GET", "/v1/principals", list_principals},
      {"PUT", "/v1/principals/{principal}", set_principal},
      {"DELETE", "/v1/principals/{principal}", remove_principal},
      {"GET", "/v1/tokens", list_tokens},
      {"POST", "/v1/tokens", issue_token},
      {"DELETE", "/v1/tokens/{token}", revoke_token},
      {"GET", "/v1/audit-log", read_audit_log, {"after"}},
  };
}

}  // namespace dsec::api
