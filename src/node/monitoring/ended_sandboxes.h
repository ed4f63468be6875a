#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "meta/store.h"
#include "model/summary.h"

namespace dsec::node {

// The latest sandboxes to have been removed, in brief: a day of their records is too much to read
// for a page. The flagged ones are kept apart, so that the rest cannot crowd them out, and outlast
// the server, under node/flagged/. Safe from any thread, and blocking.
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

  meta::Store& store_;
  mutable std::mutex mutex_;
  std::deque<EntryPtr> plain_;
  std::deque<EntryPtr> flagged_;
};

}  // namespace dsec::node
