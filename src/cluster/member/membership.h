#pragma once

#include "cluster/member/placement_book.h"
#include "cluster/replica.h"
#include "service/member.h"
#include "service/sandboxes.h"

namespace dsec::cluster {

// Keeps a node's record in etcd, and does what the cluster's records ask of it. It must last until
// the event loops have been destroyed.
class Membership {
 public:
  Membership(const Settings& settings, Replica& replica, PlacementBook& book, std::string node);

  // Blocking, and first.
  Result<> follow();

  // Once the node answers at `url`. It runs until its loop stops.
  Task<> attend(std::string url, Member& member, Sandboxes& sandboxes);

 private:
  void note(std::string_view key, const std::string* value);
  Task<Result<>> keep_record(Member& member, NodeRecord wanted);
  Task<> point_endpoints(Sandboxes& sandboxes);

  Settings settings_;
  Replica& replica_;
  PlacementBook& book_;
  std::string node_;
  bool has_written_ = false;

  std::mutex mutex_;
  bool is_lost_ = false;
  std::optional<NodeRecord> record_;
  std::vector<EndpointRecord> endpoints_;  // that have yet to be pointed
};

}  // namespace dsec::cluster
