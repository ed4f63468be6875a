#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace dsec {

// Sorted by what the caller should do about it.
enum class ErrorCode : uint8_t {
  platform_fault,
  invalid_request,
  not_found,
  unauthenticated,
  permission_denied,
  quota_exceeded,
  overloaded,
  sandbox_gone,
};
constexpr auto names_of(ErrorCode /*tag*/) {
  return std::to_array<std::string_view>({"platform_fault", "invalid_request", "not_found",
                                          "unauthenticated", "permission_denied", "quota_exceeded",
                                          "overloaded", "sandbox_gone"});
}

// Who is to blame. A trainer masks `platform` and may penalise `sandbox`.
enum class Cause : uint8_t { platform, sandbox, caller };
constexpr auto names_of(Cause /*tag*/) {
  return std::to_array<std::string_view>({"platform", "sandbox", "caller"});
}

enum class EndReason : uint8_t {
  stopped,
  idle,
  lifetime,
  lease_expired,
  wrecked,
  evicted,
  node_lost,
  kernel_panic
};
constexpr auto names_of(EndReason /*tag*/) {
  return std::to_array<std::string_view>({"stopped", "idle", "lifetime", "lease_expired", "wrecked",
                                          "evicted", "node_lost", "kernel_panic"});
}

struct Error {
  ErrorCode code = ErrorCode::platform_fault;
  std::string message;
  Cause cause = Cause::platform;
  bool retryable = false;           // the same call is safe to repeat
  std::optional<EndReason> reason;  // with sandbox_gone
  int system_errno = 0;             // of the failed system call; never leaves the process

  static void fields(auto& self, auto&& visit) {
    visit("code", self.code);
    visit("message", self.message);
    visit("cause", self.cause);
    visit("retryable", self.retryable);
    visit("reason", self.reason);
  }
};

}  // namespace dsec
