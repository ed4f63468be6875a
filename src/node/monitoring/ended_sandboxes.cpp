#include "node/monitoring/ended_sandboxes.h"

#include <algorithm>

#include "json/json.h"

namespace dsec::node {
namespace {

constexpr std::array<size_t, 3> most_ended_by_tier = {1000, 5000, 5000};
constexpr double listed_seconds = 24 * 3600;  // as their records are kept

}  // namespace

bool EndedSandboxes::Entry::has_lapsed() const {
  return unix_seconds() - ended_at() > listed_seconds;
}

size_t EndedSandboxes::tier_of(const Counts& flags) {
  if (flags.contains("grade_flag") || flags.contains("wrecked")) return 2;
  return flags.empty() ? 0 : 1;
}

Result<> EndedSandboxes::load() {
  DSEC_ASSIGN(const std::vector<meta::Entry> stored, store_.scan(Entry().key()));
  const std::lock_guard lock(mutex_);
  for (const meta::Entry& each : stored) {
    Result<Entry> entry = json::parse<Entry>(each.value, json::Unknown::ignore);
    if (!entry) continue;
    std::deque<EntryPtr>& kept = tiers_.at(tier_of(entry->summary.flags));
    kept.push_back(std::make_shared<const Entry>(std::move(*entry)));
  }
  for (std::deque<EntryPtr>& kept : tiers_) std::ranges::sort(kept, {}, &Entry::ended_at);
  return {};
}

Result<> EndedSandboxes::add(std::string project, SandboxSummary summary) {
  summary.state = SandboxState::removed;
  const auto entry = std::make_shared<const Entry>(Entry{std::move(project), std::move(summary)});
  const size_t tier = tier_of(entry->summary.flags);
  std::vector<EntryPtr> dropped;
  std::unique_lock lock(mutex_);
  std::deque<EntryPtr>& kept = tiers_.at(tier);
  while (kept.size() >= most_ended_by_tier.at(tier) ||
         (!kept.empty() && kept.front()->has_lapsed())) {
    dropped.push_back(std::move(kept.front()));
    kept.pop_front();
  }
  kept.push_back(entry);
  lock.unlock();
  if (entry->summary.flags.empty()) return {};
  for (const EntryPtr& old : dropped) DSEC_TRY(store_.erase(old->key()));
  return store_.put(entry->key(), json::dump(*entry));
}

void EndedSandboxes::visit(const std::string& project,
                           const std::function<void(const SandboxSummary&)>& visitor) const {
  // Outside the lock, which every removal needs.
  std::unique_lock lock(mutex_);
  std::vector<EntryPtr> entries;
  for (const std::deque<EntryPtr>& kept : tiers_)
    entries.insert(entries.end(), kept.begin(), kept.end());
  lock.unlock();
  for (const EntryPtr& entry : entries) {
    if (entry->project == project && !entry->has_lapsed()) visitor(entry->summary);
  }
}

}  // namespace dsec::node
