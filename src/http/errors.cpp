#include "http/errors.h"

#include <cerrno>

#include "base/text.h"
#include "json/json.h"

namespace dsec::http {
namespace {

// In the place of an errno, which is never negative.
constexpr int outage_before_sending = -1;
constexpr int outage_after_sending = -2;

struct OutageBody {
  Error error;
  std::map<std::string, bool> outage;

  static void fields(auto& self, auto&& visit) {
    visit("error", self.error);
    visit("outage", self.outage);
  }
};

int status_of(const Error& error) {
  switch (error.code) {
    case ErrorCode::invalid_request:
      return is_too_large(error) ? 413 : 400;
    case ErrorCode::unauthenticated:
      return 401;
    case ErrorCode::permission_denied:
      return 403;
    case ErrorCode::not_found:
      return 404;
    case ErrorCode::quota_exceeded:
      return 409;
    case ErrorCode::sandbox_gone:
      return 410;
    case ErrorCode::overloaded:
      return 503;
    case ErrorCode::platform_fault:
      break;
  }
  return 500;
}

}  // namespace

Failure too_large(std::string_view what, size_t limit) {
  Failure failure = invalid_request(concat(what, " is too large; the limit is ", limit, " bytes"));
  failure.error().system_errno = EMSGSIZE;
  return failure;
}

bool is_too_large(const Error& error) { return error.system_errno == EMSGSIZE; }

Failure outage(std::string message, bool was_sent) {
  Failure failure = platform_fault(std::move(message));
  failure.error().retryable = !was_sent;
  failure.error().system_errno = was_sent ? outage_after_sending : outage_before_sending;
  return failure;
}

bool is_outage(const Error& error) { return error.system_errno < 0; }
bool was_never_sent(const Error& error) { return error.system_errno == outage_before_sending; }

Response error_response(const Error& error) {
  Response response = {.status = status_of(error),
                       .headers = {{"Content-Type", "application/json"}},
                       .body = json::dump(ErrorBody{error})};
  if (is_outage(error)) {
    response.status = 502;
    response.body = json::dump(OutageBody{error, {{"was_sent", !was_never_sent(error)}}});
  }
  if (error.code == ErrorCode::unauthenticated) {
    response.headers.push_back({"WWW-Authenticate", "Bearer"});
  }
  return response;
}

Header error_trailer(const Error& error) {
  Header trailer = {.name = std::string(error_trailer_name)};
  for (const char byte : json::dump(ErrorBody{error})) {
    // The one byte that JSON allows and a header does not.
    trailer.value += byte == '\x7F' ? std::string_view("\\u007f") : std::string_view(&byte, 1);
  }
  return trailer;
}

Failure failure_from(const Response& response) {
  Result<ErrorBody> body = json::parse<ErrorBody>(response.body, json::Unknown::ignore);
  if (body && !body->error.message.empty()) return Failure(std::move(body->error));
  return platform_fault(
      concat("the server answered with status ", response.status, ": ", quote(response.body)));
}

}  // namespace dsec::http
