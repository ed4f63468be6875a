#pragma once

#include "async/worker_pool.h"
#include "cluster/protocol.h"
#include "meta/store.h"

namespace dsec::cluster {

// The placements of the keys whose home this node is. For any event loop.
//
//   since                   when it first had a key
//   days/DAY/PROJECT/KEY    by the Unix day of the last use; today's and yesterday's count
//   pruned                  the first day that may still have any
class PlacementBook {
 public:
  // A node that `has_served_alone` may have made sandboxes with keys that no home knows of.
  static Result<std::unique_ptr<PlacementBook>> open(const std::string& path,
                                                     bool has_served_alone);
  explicit PlacementBook(std::unique_ptr<meta::Store> store) : store_(std::move(store)) {}

  Task<Result<Claimed>> claim(const std::string& project, const Claim& request);
  Task<Result<std::optional<Placement>>> find(const std::string& project, const std::string& key);
  Task<Result<>> clear();
  std::optional<double> since() const;

  void shut_down() { worker_.stop(); }

 private:
  struct Line {
    Placement placement;
    bool was_seen = false;  // by another create than the one that wrote it

    static void fields(auto& self, auto&& visit) {
      Placement::fields(self.placement, visit);
      visit("was_seen", self.was_seen);
    }
  };

  Result<std::optional<Line>> read(const std::string& project, const std::string& key);
  Result<> write(const std::string& project, const std::string& key, const Line& line);
  Result<> prune_some(int64_t today);

  std::unique_ptr<meta::Store> store_;
  std::atomic<double> since_ = -1;
  int64_t pruned_ = 0;
  std::vector<meta::Entry> expired_;
  WorkerPool worker_{1};
};

}  // namespace dsec::cluster
