#pragma once

#include "model/cluster.h"

// What a cluster keeps in etcd, beside the directory and the audit log under access/.
//
//   cluster/charter            Charter
//   cluster/nodes/ID           NodeRecord, which the node writes as it starts
//   cluster/cordoned/ID        it takes no new work
//   cluster/lost/ID            the Unix second at which it was given up, until it has come back
//   cluster/endpoints/HASH     EndpointRecord
namespace dsec::cluster {

inline constexpr int64_t charter_format = 1;
inline constexpr std::string_view charter_key = "cluster/charter";
inline constexpr std::string_view nodes_prefix = "cluster/nodes/";
inline constexpr std::string_view cordoned_prefix = "cluster/cordoned/";
inline constexpr std::string_view lost_prefix = "cluster/lost/";
inline constexpr std::string_view endpoints_prefix = "cluster/endpoints/";

struct Charter {
  int64_t format = charter_format;
  std::string admin_token;  // also the key of every signature
  std::string store;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("admin_token", self.admin_token);
    visit("store", self.store);
  }
};

struct NodeRecord {
  std::string name;
  std::string url;
  std::string pool = default_pool;
  bool burst = false;
  StringMap labels;
  double joined_at = 0;   // Unix seconds
  bool was_lost = false;  // just before that, so it has forgotten its keys

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("url", self.url);
    visit("pool", self.pool);
    visit("burst", self.burst);
    visit("labels", self.labels);
    visit("joined_at", self.joined_at);
    visit("was_lost", self.was_lost);
  }
};

struct EndpointRecord {
  std::string project;
  std::string job;
  std::string name;
  std::optional<std::string> address;
  double set_at = 0;  // Unix seconds

  static void fields(auto& self, auto&& visit) {
    visit("project", self.project);
    visit("job", self.job);
    visit("name", self.name);
    visit("address", self.address);
    visit("set_at", self.set_at);
  }
};

}  // namespace dsec::cluster
