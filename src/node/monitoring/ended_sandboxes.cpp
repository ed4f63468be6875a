#include "node/monitoring/ended_sandboxes.h"

#include <algorithm>

#include "json/json.h"

namespace dsec::node {
namespace {

constexpr size_t most_plain_ended = 1000;
constexpr size_t most_flagged_ended = 10'000;
constexpr double listed_seconds = 24 * 3600;  // as their records are kept

}  // namespace

bool EndedSandboxes::Entry::has_lapsed() const {
  return unix_seconds() - ended_at() > listed_seconds;
}

Result<> EndedSandboxes::load() {
  DSEC_ASSIGN(const std::vector<meta::Entry> stored, store_.scan(Entry().key()));
  const std::lock_guard lock(mutex_);
  for (const meta::Entry& each : stored) {
    Result<Entry> entry = json::parse<Entry>(each.value, json::Unknown::ignore);
    if (entry) flagged_.push_back(std::make_shared<const Entry>(std::move(*entry)));
  }
  std::ranges::sort(flagged_, {}, &Entry::ended_at);
  return {};
}

Result<> EndedSandboxes::add(std::string project, SandboxSummary summary) {
  summary.state = SandboxState::removed;
  const auto entry = std::make_shared<const Entry>(Entry{std::move(project), std::move(summary)});
  std::unique_lock lock(mutex_);
  if (entry->summary.flags.empty()) {
    plain_.push_back(entry);
    if (plain_.size() > most_plain_ended) plain_.pop_front();
    return {};
  }
  std::vector<EntryPtr> dropped;
  while (flagged_.size() >= most_flagged_ended ||
         (!flagged_.empty() && flagged_.front()->has_lapsed())) {
    dropped.push_back(flagged_.front());
    flagged_.pop_front();
  }
  flagged_.push_back(entry);
  lock.unlock();
  for (const EntryPtr& old : dropped) DSEC_TRY(store_.erase(old->key()));
  return store_.put(entry->key(), json::dump(*entry));
}

void EndedSandboxes::visit(const std::string& project,
                           const std::function<void(const SandboxSummary&)>& visitor) const {
  // Outside the lock, which every removal needs.
  std::unique_lock lock(mutex_);
  std::vector<EntryPtr> entries(flagged_.begin(), flagged_.end());
  entries.insert(entries.end(), plain_.begin(), plain_.end());
  lock.unlock();
  for (const EntryPtr& entry : entries) {
    if (entry->project == project && !entry->has_lapsed()) visitor(entry->summary);
  }
}

}  // namespace dsec::node
