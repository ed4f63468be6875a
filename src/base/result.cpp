#include "base/result.h"

#include <cstring>

#include "base/text.h"

namespace dsec {
namespace {

Failure make(ErrorCode code, std::string message, Cause cause) {
  return Failure(Error{.code = code, .message = std::move(message), .cause = cause});
}

Cause cause_of(EndReason reason) {
  if (reason == EndReason::wrecked || reason == EndReason::kernel_panic) return Cause::sandbox;
  const bool lost = reason == EndReason::evicted || reason == EndReason::node_lost;
  return lost ? Cause::platform : Cause::caller;
}

}  // namespace

Failure platform_fault(std::string message) {
  return make(ErrorCode::platform_fault, std::move(message), Cause::platform);
}

Failure invalid_request(std::string message) {
  return make(ErrorCode::invalid_request, std::move(message), Cause::caller);
}

Failure not_found(std::string message) {
  return make(ErrorCode::not_found, std::move(message), Cause::caller);
}

Failure unauthenticated(std::string message) {
  return make(ErrorCode::unauthenticated, std::move(message), Cause::caller);
}

Failure permission_denied(std::string message) {
  return make(ErrorCode::permission_denied, std::move(message), Cause::caller);
}

Failure quota_exceeded(std::string message) {
  return make(ErrorCode::quota_exceeded, std::move(message), Cause::caller);
}

Failure overloaded(std::string message) {
  Failure failure = make(ErrorCode::overloaded, std::move(message), Cause::platform);
  failure.error().retryable = true;
  return failure;
}

Failure sandbox_gone(std::string message, EndReason reason) {
  Failure failure = make(ErrorCode::sandbox_gone, std::move(message), cause_of(reason));
  failure.error().reason = reason;
  return failure;
}

Failure system_failure(std::string_view what, int error_number) {
  const char* text = strerrordesc_np(error_number);
  Failure failure = platform_fault(concat(what, ": ", text != nullptr ? text : "unknown error"));
  failure.error().system_errno = error_number;
  return failure;
}

Failure with_context(Error error, std::string_view context) {
  error.message = concat(context, ": ", error.message);
  return Failure(std::move(error));
}

Failure caused_by(Cause cause, Failure failure) {
  failure.error().cause = cause;
  return failure;
}

}  // namespace dsec
