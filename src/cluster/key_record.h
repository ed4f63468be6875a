#pragma once

#include "cluster/fleet.h"

namespace dsec::cluster {

// What the SDK says of a key that it made up for one call.
enum class Try : uint8_t { unknown, first, again };

// A client's call, to be passed on.
struct Origin {
  const Caller& caller;
  std::string_view authorization;
  Try attempt = Try::unknown;
  std::string_view request_id;  // for the logs
};

// A create key's record at its home node, as one call sees it.
class KeyRecord {
 public:
  KeyRecord(Fleet& fleet, const Origin& origin, std::string key);

  // Looks wherever else the key may have been used, and brings that to its home. With `at_home` it
  // also looks there, which `claim` would do in any case.
  Task<Result<std::optional<Placement>>> search(bool at_home);

  // Whether the key may have been used although no record says so.
  bool may_be_lost() const { return homes_.may_be_anywhere && origin_.attempt != Try::first; }

  Task<Result<Claimed>> claim(const Placement& placement, bool only_if_unseen = false);

 private:
  Task<std::optional<Placement>> find_made();
  Task<Result<std::optional<Placement>>> ask_for_traces(std::vector<PeerPtr> peers, size_t needed);

  Fleet& fleet_;
  const Origin& origin_;
  std::string key_;
  Fleet::Homes homes_;
  bool has_claimed_ = false;
};

Failure key_used_otherwise(const std::string& key);

}  // namespace dsec::cluster
