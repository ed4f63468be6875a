#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "layers/store/object_store.h"

// What nodes tell each other through the store, so that gc needs no lock.
namespace dsec::layers {

inline constexpr const char* nodes_folder = "nodes";    // NODE: it uses the store
inline constexpr const char* claims_folder = "claims";  // NODE-RANDOM: it needs these
inline constexpr const char* sweeps_folder = "sweeps";  // NODE-RANDOM: it is about to remove these

struct NodeNote {
  int64_t format = 1;
  std::string host;
  std::string writer;  // of its drafts

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("host", self.host);
    visit("writer", self.writer);
  }
};

// A claim or a sweep.
struct DigestList {
  int64_t format = 1;
  std::vector<std::string> digests;  // of images, layers and objects alike
  double expires_at = 0;             // of a sweep, in case its node dies

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("digests", self.digests);
    visit("expires_at", self.expires_at);
  }
};

// Empty if it has gone.
Result<DigestList> read_digest_list(ObjectStore& store, const std::string& key);

std::string new_entry_name(const std::string& node);
std::string node_of_entry(const std::string& name);

// Removes the node's claims or sweeps, but for those that are `wanted`.
Result<> remove_entries(ObjectStore& store, const std::string& folder, const std::string& node,
                        const std::function<bool(const std::string& name)>& wanted = {});

}  // namespace dsec::layers
