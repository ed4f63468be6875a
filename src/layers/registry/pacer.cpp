#include "layers/registry/pacer.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "layers/abandoned.h"

namespace dsec::layers::registry {
namespace {

constexpr std::chrono::seconds longest_wait(30);

int64_t seconds_until(Deadline end) {
  return std::chrono::ceil<std::chrono::seconds>(end - Clock::now()).count();
}

}  // namespace

Result<Pacer::Turn> Pacer::wait_for_turn(const std::string& host, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const auto found = pauses_.find(host);
    if (found == pauses_.end()) return Turn::ordinary;
    Pause& pause = found->second;
    const Deadline now = Clock::now();
    if (pause.end > now + longest_wait) {
      return overloaded(concat(host, " limits requests; try again in ", seconds_until(pause.end),
                               " s; it was asked ", pause.limit.how));
    }
    if (pause.end <= now && !pause.on_trial) {
      pause.on_trial = true;
      return Turn::trial;
    }
    const Deadline until = pause.on_trial ? now + longest_wait : pause.end;
    changed_.wait_until(lock, stop, until, [&, seen = changes_] { return changes_ != seen; });
  }
  return abandoned();
}

void Pacer::note_limit(const std::string& host, Turn turn, const Limit& limit) {
  const std::lock_guard lock(mutex_);
  const std::string news = concat(host, " limits requests when asked ", limit.how);
  if (logged_.insert(news).second) log_warning(news);
  const auto [found, is_new] = pauses_.try_emplace(host);
  Pause& pause = found->second;
  std::chrono::milliseconds wait = limit.retry_after;
  // Requests that were refused together count as one refusal.
  if (is_new || turn == Turn::trial) {
    pause.on_trial = false;
    wait = std::max(wait, pause.backoff.next());
    if (wait > longest_wait) {
      log_warning(concat(host, " limits requests: pausing for ", wait.count() / 1000, " s"));
    }
  }
  pause.end = std::max(pause.end, Clock::now() + wait);
  pause.limit = limit;
  ++changes_;
  changed_.notify_all();
}

void Pacer::note_no_limit(const std::string& host, Turn turn, Subject subject) {
  if (turn == Turn::trial) end_trial(host, subject);
}

void Pacer::note_no_verdict(const std::string& host, Turn turn) {
  if (turn == Turn::trial) end_trial(host, std::nullopt);
}

void Pacer::end_trial(const std::string& host, std::optional<Subject> answered) {
  const std::lock_guard lock(mutex_);
  Pause& pause = pauses_[host];
  pause.on_trial = false;
  const bool got_through = answered == Subject::content || answered == pause.limit.subject;
  if (got_through && pause.end <= Clock::now()) pauses_.erase(host);
  ++changes_;
  changed_.notify_all();
}

void Pacer::end_pause(const std::string& host) {
  const std::lock_guard lock(mutex_);
  if (const auto found = pauses_.find(host); found != pauses_.end()) found->second.end = {};
  ++changes_;
  changed_.notify_all();
}

}  // namespace dsec::layers::registry
