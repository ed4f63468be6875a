#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "meta/store.h"
#include "model/summary.h"

namespace dsec::node {

// The latest sandboxes to have been removed, in brief: a day of their records is too much to read
// for a page. The flagged ones outlast the server, under node/flagged/. Each tier is bounded by
// itself, so that the common cannot crowd out the rare. Safe from any thread, and blocking.
class EndedSandboxes {
 public:
  explicit EndedSandboxes(meta::Store& store) : store_(store) {}

  Result<> load();
  Result<> add(std::string project, SandboxSummary summary);
  void visit(const std::string& project,
             const std::function<void(const SandboxSummary&)>& visitor) const;

 private:
  struct Entry {
    std::string project;
    SandboxSummary summary;

    std::string key() const { return "node/flagged/" + summary.id; }
    double ended_at() const { return summary.ended_at.value_or(0); }
    bool has_lapsed() const;

    static void fields(auto& self, auto&& visit) {
      visit("project", self.project);
      visit("summary", self.summary);
    }
  };
  using EntryPtr = std::shared_ptr<const Entry>;

  // Not flagged; only denied something, as is any rollout that tries `pip install`; the rest.
  static size_t tier_of(const Counts& flags);

  meta::Store& store_;
  mutable std::mutex mutex_;
  std::array<std::deque<EntryPtr>, 3> tiers_;  // oldest first
};

}  // namespace dsec::node
