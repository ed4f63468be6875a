#include "api/e2b/errors.h"

#include "base/text.h"
#include "json/json.h"

namespace dsec::api::e2b {
namespace {

struct Translation {
  int status;
  std::string_view rpc_code;
};

Translation translation_of(const Error& error) {
  switch (error.code) {
    case ErrorCode::invalid_request:
      return {400, "invalid_argument"};
    case ErrorCode::unauthenticated:
      return {401, "unauthenticated"};
    case ErrorCode::permission_denied:
      return {403, "permission_denied"};
    case ErrorCode::not_found:
      return {404, "not_found"};
    case ErrorCode::quota_exceeded:
      return {error.cause == Cause::sandbox ? 507 : 429, "resource_exhausted"};
    case ErrorCode::overloaded:
      return {503, "resource_exhausted"};
    case ErrorCode::sandbox_gone:
      return {502, "unavailable"};
    case ErrorCode::platform_fault:
      break;
  }
  return {500, "internal"};
}

// The SDKs know a sandbox that has gone by the words "was not found".
std::string body_of(const Error& error, std::string_view code) {
  const std::string message = concat(
      error.cause == Cause::platform ? "platform fault: " : "",
      error.code == ErrorCode::sandbox_gone ? "the sandbox was not found: " : "", error.message);
  return concat(R"({"code":)", code, R"(,"message":)", json::dump(message), "}");
}

std::string rpc_body_of(const Error& error, std::string_view code) {
  return body_of(error, concat("\"", code.empty() ? translation_of(error).rpc_code : code, "\""));
}

http::Response response_of(const Error& error, int status, std::string body) {
  return {.status = status,
          .headers = {{"Content-Type", "application/json"},
                      {"Should-Retry", error.retryable ? "true" : "false"}},
          .body = std::move(body)};
}

}  // namespace

http::Response control_error(const Error& error) {
  int status = translation_of(error).status;
  // The SDKs drop the message of a 404.
  if (error.code == ErrorCode::sandbox_gone) status = error.cause == Cause::platform ? 500 : 404;
  return response_of(error, status, body_of(error, concat(status)));
}

http::Response sandbox_error(const Error& error) {
  const int status = translation_of(error).status;
  return response_of(error, status, body_of(error, concat(status)));
}

http::Response unary_error(const Error& error, std::string_view code) {
  return response_of(error, translation_of(error).status, rpc_body_of(error, code));
}

std::string stream_error(const Error& error, std::string_view code) {
  return concat(R"({"error":)", rpc_body_of(error, code), "}");
}

}  // namespace dsec::api::e2b
