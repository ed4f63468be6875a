#include "service/fncalls.h"

#include "api/native/routes.h"
#include "api/sandbox_fusion/run_code.h"

namespace dsec::api {
namespace {

Task<Result<>> run_fncall(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<FnCallRequest>());
  auto result = co_await call.services.fncalls->run(call.caller, request);
  co_return co_await call.reply_json(std::move(result));
}

Task<Result<>> cancel_fncall(Call& call) {
  auto done = co_await call.services.fncalls->cancel(call.caller, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> judge(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<JudgeRequest>());
  auto result = co_await call.services.fncalls->judge(call.caller, request);
  co_return co_await call.reply_json(std::move(result));
}

Task<Result<>> store_cases(Call& call) {
  DSEC_CO_ASSIGN(const std::string text, co_await call.read_json_text());
  auto stored = co_await call.services.fncalls->store_cases(call.caller, text);
  co_return co_await call.reply_json(std::move(stored), 201);
}

Task<Result<>> run_code_path(Call& call) {
  RunCodePath found = {
      sandbox_fusion::path_with(call.services.authenticator.sign_run_code(call.caller))};
  return call.reply_json<RunCodePath>(std::move(found));
}

}  // namespace

std::vector<Route> fncall_routes() {
  return {
      {"POST", "/v1/fncalls", run_fncall},
      {"DELETE", "/v1/fncalls/{request_id}", cancel_fncall},
      {"POST", "/v1/judge", judge},
      {"POST", "/v1/cases", store_cases},
      {"GET", "/v1/run-code-path", run_code_path},
  };
}

}  // namespace dsec::api
