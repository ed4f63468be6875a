#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/units.h"

namespace dsec::layers {

// How long a batch waits, in seconds.
struct Patience {
  double shortest = 1;
  // Asking a paused host sends nothing, and waits if the pause has under 30 s left. So a batch that
  // asks this often goes on when the pause ends, even if a new login ends it early.
  double longest = 20;
  // Over the longest pause that a host can ask for, and over a daily quota's period.
  double in_all = 25 * 3600;
};

// The hosts that limit one batch, and when to ask them again. Safe from any thread.
class RateLimits {
 public:
  explicit RateLimits(Patience patience) : patience_(patience) {}

  // When to try the refused item again; nothing if the host has given nothing for too long.
  std::optional<Deadline> note_refusal(const std::string& host, const Error& error, Deadline now);
  void note_progress(const std::string& host);

  // So that a few items ask on behalf of thousands.
  std::optional<Deadline> held_until(const std::string& host, Deadline now);
  // Fails with the host's last refusal once the batch has given up on it.
  Result<> check_hope(const std::string& host);

 private:
  struct Limit {
    Deadline since;  // the first refusal after the last progress
    Deadline next_try;
    std::optional<Error> last_word;
  };

  const Patience patience_;
  std::mutex mutex_;
  std::map<std::string, Limit> limits_;
};

}  // namespace dsec::layers
