#include "node/density/shortages.h"

#include <algorithm>
#include <ranges>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "json/json.h"

namespace dsec::node {
namespace {

constexpr size_t most_shortages = 1024;

}  // namespace

void Shortages::note(Resource resource, TimeSpan span) {
  const std::lock_guard lock(mutex_);
  const auto ongoing = std::ranges::find_if(shortages_, [&](const Shortage& earlier) {
    return earlier.resource == resource && earlier.span.to >= span.from;
  });
  if (ongoing != shortages_.end()) {
    span.from = ongoing->span.from;
    shortages_.erase(ongoing);
  }
  if (shortages_.size() >= most_shortages) shortages_.erase(shortages_.begin());
  shortages_.push_back({resource, span});
  has_changed_ = true;
}

Result<> Shortages::load(const std::string& path) {
  const Result<std::string> text = read_file(AT_FDCWD, path);
  if (failed_with(text, ENOENT)) return {};
  DSEC_TRY(text);
  DSEC_ASSIGN(auto stored, json::parse<Listing<Shortage>>(*text, json::Unknown::ignore));
  const std::lock_guard lock(mutex_);
  shortages_ = std::move(stored.items);
  return {};
}

Result<> Shortages::save_if_changed(const std::string& path) {
  std::unique_lock lock(mutex_);
  if (!has_changed_) return {};
  const Listing<Shortage> stored = {shortages_};
  lock.unlock();
  DSEC_TRY(replace_file(AT_FDCWD, path, json::dump(stored), 0600));
  lock.lock();
  has_changed_ = false;
  return {};
}

Result<> Shortages::check_disk() const {
  if (!refuses_commands_) return {};
  return overloaded("the node's disk is nearly full, so nothing was started");
}

double Shortages::seconds_out_of(Resource resource, TimeSpan span) const {
  const std::lock_guard lock(mutex_);
  double seconds = 0;
  for (const auto& [lacked, when] : std::views::reverse(shortages_)) {
    if (when.to <= span.from) break;
    if (lacked == resource)
      seconds += std::max(std::min(when.to, span.to) - std::max(when.from, span.from), 0.0);
  }
  return seconds;
}

layers::ReadTrouble Shortages::add_to(layers::ReadTrouble trouble, TimeSpan span) const {
  const double seconds = seconds_out_of(Resource::memory, span);
  if (seconds > trouble.stalled_seconds) trouble.outage = "the node was out of memory";
  trouble.stalled_seconds += seconds;
  return trouble;
}

Result<> Shortages::check_had(Resource resource, TimeSpan span) const {
  if (seconds_out_of(resource, span) == 0) return {};
  return platform_fault(concat("while the command ran, the node was out of ", name_of(resource)));
}

Result<> Shortages::check_failure_is_its_own(TimeSpan span) const {
  DSEC_TRY(check_had(Resource::disk, span));
  return check_pids(span);
}

}  // namespace dsec::node
