#include "layers/batches/rate_limits.h"

#include <algorithm>

namespace dsec::layers {

std::optional<Deadline> RateLimits::note_refusal(const std::string& host, const Error& error,
                                                 Deadline now) {
  using Seconds = std::chrono::duration<double>;
  const std::lock_guard lock(mutex_);
  Limit& limit = limits_.try_emplace(host, Limit{.since = now, .next_try = now}).first->second;
  const double waited = Seconds(now - limit.since).count();
  if (waited > patience_.in_all) {
    limit.last_word = error;
    return std::nullopt;
  }
  if (limit.next_try <= now) {
    const Seconds wait(std::clamp(waited, patience_.shortest, patience_.longest));
    limit.next_try = now + std::chrono::duration_cast<Clock::duration>(wait);
  }
  // Behind the items that are held, so that each gets to ask in its turn.
  return limit.next_try + Clock::duration(1);
}

void RateLimits::note_progress(const std::string& host) {
  const std::lock_guard lock(mutex_);
  limits_.erase(host);
}

std::optional<Deadline> RateLimits::held_until(const std::string& host, Deadline now) {
  const std::lock_guard lock(mutex_);
  const auto found = limits_.find(host);
  if (found == limits_.end() || found->second.next_try <= now) return std::nullopt;
  return found->second.next_try;
}

Result<> RateLimits::check_hope(const std::string& host) {
  const std::lock_guard lock(mutex_);
  const auto found = limits_.find(host);
  if (found == limits_.end()) return {};
  const std::optional<Error>& last_word = found->second.last_word;
  return last_word ? Failure(*last_word) : Result<>();
}

}  // namespace dsec::layers
