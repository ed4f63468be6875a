#include "api/native/held_body.h"

namespace dsec::api {
namespace {

// Longer than a client that has a share can stall.
constexpr double longest_wait_seconds = 150;

}  // namespace

Task<Result<size_t>> HeldBody::read(std::span<char> buffer) {
  std::unique_ptr<Budget::Share>& share = call_.body_share;
  // A door that calls the native API could otherwise wait for its own share.
  const bool needs_share = call_.exchange.has_socket() && !call_.has_share_elsewhere;
  if (needs_share && passed_ >= free_bytes && !share) {
    share = co_await call_.services.body_memory.take(size_.value_or(max_json_body_bytes),
                                                     after_seconds(longest_wait_seconds));
    if (!share) {
      co_return overloaded(
          "other calls hold all the memory for large bodies (body_memory_mb), so nothing was done");
    }
  }
  DSEC_CO_ASSIGN(const size_t count, co_await body_.read(buffer));
  passed_ += count;
  if (count == 0 && share) share->shrink_to(passed_);
  co_return count;
}

}  // namespace dsec::api
