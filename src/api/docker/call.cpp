#include "api/docker/call.h"

#include "base/text.h"
#include "http/errors.h"

namespace dsec::api::docker {
namespace {

constexpr size_t largest_body = 4 * MiB;

// In the place of an errno, apart from those of http/errors.cpp.
constexpr int conflict_mark = -409;
constexpr int unsupported_mark = -501;

Failure marked(std::string message, int mark) {
  Failure failure = invalid_request(std::move(message));
  failure.error().system_errno = mark;
  return failure;
}

int docker_status_of(const Error& error) {
  if (error.system_errno == conflict_mark || error.system_errno == unsupported_mark)
    return -error.system_errno;
  // To a client, 409 says that the name is taken, and 404 that all is in order.
  if (error.code == ErrorCode::quota_exceeded) return 403;
  if (error.code == ErrorCode::sandbox_gone) return error.cause == Cause::caller ? 404 : 500;
  return http::error_response(error).status;
}

Object error_line(const Error& error) {
  return {{"errorDetail", Object{{"message", error.message}}}, {"error", error.message}};
}

}  // namespace

Failure conflict(std::string message) { return marked(std::move(message), conflict_mark); }

Failure unsupported(std::string_view what) {
  return marked(concat("DSec does not support ", what), unsupported_mark);
}

http::Response error_reply(const Error& error) {
  const Object body = {{"message", error.message}};
  return {docker_status_of(error), {{"Content-Type", "application/json"}}, text_of(body) + "\n"};
}

std::string Call::text(std::string_view name) const {
  const auto found = std::ranges::find(query_, name, &http::Parameter::name);
  return found != query_.end() ? found->value : "";
}

std::vector<std::string> Call::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const http::Parameter& each : query_) {
    if (each.name == name && !each.value.empty()) values.push_back(each.value);
  }
  return values;
}

bool Call::flag(std::string_view name) const {
  const std::string value = text(name);
  constexpr auto noes = std::to_array<std::string_view>({"", "0", "no", "false", "none"});
  return std::ranges::none_of(
      noes, [&](std::string_view no) { return http::equal_ignoring_case(value, no); });
}

Result<std::optional<int64_t>> Call::number(std::string_view name) const {
  const std::string value = text(name);
  const std::optional<int64_t> parsed = parse_number<int64_t>(value);
  if (parsed || value.empty()) return parsed;
  return invalid_request(concat(name, " must be a whole number, not ", quote(value)));
}

Result<> Call::check_unused(std::span<const std::string_view> names) const {
  for (const std::string_view name : names) {
    const Result<Value> as_json = parse_value(text(name));
    if (flag(name) && !(as_json && says_nothing(*as_json)))
      return unsupported(concat("the option ", name));
  }
  return {};
}

Task<Result<Object>> Call::read_object() {
  DSEC_CO_ASSIGN(const std::string body,
                 co_await http::read_whole(exchange_, exchange_.stated_body_size(), largest_body));
  if (trim(body).empty()) co_return Object();
  DSEC_CO_ASSIGN(Value value, parse_value(body));
  if (value.is_null()) co_return Object();
  if (!value.is_object()) co_return invalid_request("the body must be a JSON object");
  co_return std::move(value.get_object());
}

Task<Result<>> Call::reply(Value body, int status) {
  http::Response response = {.status = status, .body = text_of(body) + "\n"};
  response.headers.push_back({"Content-Type", "application/json"});
  co_await exchange_.reply(response);
  co_return Result<>();
}

Task<Result<>> Call::reply_status(int status) {
  const http::Response response = {.status = status};
  co_await exchange_.reply(response);
  co_return Result<>();
}

Task<Result<>> Call::send(std::string bytes, std::string_view type) {
  if (!exchange_.has_replied()) {
    http::Response head;
    head.headers.push_back({"Content-Type", std::string(type)});
    exchange_.begin_reply(head);
  }
  co_return co_await exchange_.send(bytes);
}

Task<Result<>> Call::send_line(Value line) { return send(text_of(line) + "\r\n"); }

Task<Result<>> Call::finish_lines(Result<> outcome) {
  if (!outcome && !exchange_.has_replied()) co_return outcome;
  if (!outcome) DSEC_CO_TRY(co_await send_line(error_line(outcome.error())));
  co_return co_await exchange_.finish_reply();
}

}  // namespace dsec::api::docker
