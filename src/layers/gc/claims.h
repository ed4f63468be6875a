#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "base/units.h"
#include "layers/store/object_store.h"

namespace dsec::layers {

// While a copy of this pointer is held, no node's gc removes what it names. It points at the name
// of the claim in the store.
using Claim = std::shared_ptr<const std::string>;

// This node's claims. A claim is written and then the sweeps are read; a sweep is written and then
// the claims are read. So of two that overlap, at least one sees the other. Safe from any thread.
class Claims {
 public:
  Claims(ObjectStore& store, std::string node, double settle_seconds);

  // Blocks until the claim is in the store and no sweep is removing any of it. Whatever is in the
  // store from then on stays.
  Result<Claim> claim(std::vector<std::string> digests, const std::stop_token& stop);

  // Never blocks: `write_pending` writes it. This is safe for an image whose name was seen a moment
  // ago, since a sweep leaves time for that. `name` takes over a claim of the previous server.
  Claim claim_soon(std::vector<std::string> digests, std::string name = {});
  Result<> write_pending();
  Result<> write_now(const Claim& claim);

  // Removes from the store what was released long enough ago for its successor to be seen.
  Result<> remove_released();
  // Releases the claims of earlier servers that have not been taken over.
  Result<> release_leftovers();

  // These never block.
  bool has(const std::string& digest) const;
  std::set<std::string> digests() const;
  // What has lost its last claim since the previous call.
  std::vector<std::string> take_dropped();

 private:
  struct Ledger;
  struct Sweep {
    std::set<std::string> digests;
    double expires_at = 0;
  };

  Claim enter(const std::string& name, std::vector<std::string> digests);
  Result<> write(const std::string& name, std::vector<std::string> digests);
  Result<bool> is_being_swept(const std::vector<std::string>& digests);

  ObjectStore* store_;
  std::string node_;
  double settle_seconds_;
  std::shared_ptr<Ledger> ledger_;  // shared with every claim, which may outlive this
  std::mutex writing_;
  std::mutex removing_;
  std::mutex sweeps_mutex_;
  std::map<std::string, std::shared_ptr<const Sweep>> sweeps_;  // they never change, and are large
};

}  // namespace dsec::layers
