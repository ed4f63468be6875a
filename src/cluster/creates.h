#pragma once

#include "cluster/bursting.h"
#include "cluster/watcher.h"

namespace dsec::cluster {

// Creates and forks, within the cluster's quotas. For any event loop.
class Creates {
 public:
  Creates(const Settings& settings, Replica& replica, Fleet& fleet, Watcher& watcher)
      : replica_(replica), fleet_(fleet), watcher_(watcher), bursting_(settings, fleet) {}

  // Both give the JSON of a listing.
  Task<Result<std::string>> create(const Origin& origin, CreateRequest request);
  Task<Result<std::string>> fork(const Origin& origin, PeerPtr node, const std::string& parent,
                                 const ForkRequest& request);

  Task<Result<>> cancel(const Origin& origin, const std::string& request_id);

  // Before work that has a node make sandboxes by itself: tells it what the project has elsewhere.
  Task<> share_usage(PeerPtr node, const std::string& project);

 private:
  bool is_bounded(const std::string& project) const;

  Replica& replica_;
  Fleet& fleet_;
  Watcher& watcher_;
  Bursting bursting_;
  std::mutex mutex_;
  // By project and request id, to cancel those that have no node yet.
  std::multimap<std::pair<std::string, std::string>, Event> under_way_;
};

}  // namespace dsec::cluster
