#include "api/sandbox_fusion/run_code.h"

#include "api/cluster/routes.h"
#include "api/sandbox_fusion/messages.h"
#include "base/log.h"
#include "base/text.h"
#include "service/fncalls.h"

namespace dsec::api::sandbox_fusion {
namespace {

constexpr std::string_view secret_root = "sandbox-fusion";
constexpr std::string_view route_name = "run_code";

Task<Result<>> refuse(Call& call, int status, std::string detail) {
  Refusal refusal = {std::move(detail)};
  return call.reply_json<Refusal>(std::move(refusal), status);
}

Task<Result<FnCallResult>> run_requested(Call& call) {
  // Its server ignores the fields that it does not know.
  DSEC_CO_ASSIGN(auto request, co_await call.read_json<RunCodeRequest>(json::Unknown::ignore));
  DSEC_CO_ASSIGN(const FnCallRequest translated, to_fncall(std::move(request)));
  co_return co_await call.services.fncalls->run(call.caller, translated);
}

Task<Result<>> answer(Call& call) {
  if (call.exchange.request().method != "POST")
    co_return co_await refuse(call, 405, "this path takes POST");
  Result<FnCallResult> result;
  if (call.services.front != nullptr) {
    const Result<> passed = co_await pass_call_on(
        call, path_with(call.services.authenticator.sign_run_code(call.caller)));
    if (passed || call.exchange.has_replied()) co_return passed;
    result = Failure(passed.error());
    result.error().retryable = true;
  } else {
    result = co_await run_requested(call);
  }
  if (result) co_return co_await call.reply_json<RunCodeResponse>(response_of(std::move(*result)));

  const Error& error = result.error();
  if (error.code == ErrorCode::invalid_request) co_return co_await refuse(call, 422, error.message);
  if (error.code != ErrorCode::overloaded && error.cause != Cause::sandbox)
    log_warning("a call of /run_code failed: " + quote(error.message));
  // With any other answer verl would count the case as failed.
  if (error.code == ErrorCode::overloaded || error.retryable)
    co_return co_await refuse(call, 504, error.message);
  co_return co_await call.reply_json<RunCodeResponse>(response_of(error));
}

}  // namespace

bool is_run_code(const http::Target& target) {
  const std::vector<std::string>& parts = target.segments;
  return (parts.size() == 1 || (parts.size() == 3 && parts[0] == secret_root)) &&
         parts.back() == route_name;
}

std::string path_with(std::string_view secret) {
  return concat("/", secret_root, "/", secret, "/", route_name);
}

std::optional<std::string> secret_in(const http::Target& target) {
  return target.segments.size() == 3 ? std::optional(target.segments[1]) : std::nullopt;
}

Task<> serve_run_code(const Services& services, http::Exchange& exchange, const Caller& caller) {
  Call call = {.services = services, .exchange = exchange, .caller = caller, .query = Query({})};
  best_effort(co_await answer(call));
}

http::Handler open_handler(const Services& services) {
  return [services](http::Exchange& exchange) -> Task<> {
    Call call = {.services = services,
                 .exchange = exchange,
                 .caller = Authenticator::anyone(),
                 .query = Query({})};
    const Result<http::Target> target = http::parse_target(exchange.request().target);
    if (target && is_run_code(*target)) {
      best_effort(co_await answer(call));
    } else {
      best_effort(co_await refuse(call, 404, "this listener serves only /run_code"));
    }
  };
}

}  // namespace dsec::api::sandbox_fusion
