#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace dsec {

template <class T = void>
using Result = std::expected<T, Error>;

// Converts to any Result.
using Failure = std::unexpected<Error>;

Failure platform_fault(std::string message);
Failure invalid_request(std::string message);
Failure not_found(std::string message);
Failure unauthenticated(std::string message);
Failure permission_denied(std::string message);
Failure quota_exceeded(std::string message);
Failure overloaded(std::string message);
Failure sandbox_gone(std::string message, EndReason reason);

// A platform fault that reads "`what`: <errno's text>".
Failure system_failure(std::string_view what, int error_number);

// The same error, reading "`context`: <its message>".
Failure with_context(Error error, std::string_view context);

// The same error, with the blame on `cause`.
Failure caused_by(Cause cause, Failure failure);

// Marks a clean-up step whose failure leaves nothing better to do.
template <class T>
void best_effort(const Result<T>& /*ignored*/) {}

}  // namespace dsec

#define DSEC_PASTE_(a, b) a##b
#define DSEC_PASTE(a, b) DSEC_PASTE_(a, b)

#define DSEC_TRY_(leave, ...)                                              \
  do {                                                                     \
    auto dsec_tried = (__VA_ARGS__);                                       \
    if (!dsec_tried) leave ::dsec::Failure(std::move(dsec_tried.error())); \
  } while (false)

#define DSEC_ASSIGN_(leave, result, target, ...)                 \
  auto result = (__VA_ARGS__);                                   \
  if (!result) leave ::dsec::Failure(std::move(result.error())); \
  target = std::move(*result)

// Pass an error up: DSEC_TRY(step()); DSEC_ASSIGN(Fd file, open_at(...));
// Coroutines use the DSEC_CO_ forms.
#define DSEC_TRY(...) DSEC_TRY_(return, __VA_ARGS__)
#define DSEC_CO_TRY(...) DSEC_TRY_(co_return, __VA_ARGS__)
#define DSEC_ASSIGN(target, ...) \
  DSEC_ASSIGN_(return, DSEC_PASTE(dsec_result_, __COUNTER__), target, __VA_ARGS__)
#define DSEC_CO_ASSIGN(target, ...) \
  DSEC_ASSIGN_(co_return, DSEC_PASTE(dsec_result_, __COUNTER__), target, __VA_ARGS__)
