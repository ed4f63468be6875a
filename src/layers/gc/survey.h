#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "layers/gc/claims.h"
#include "layers/names/names.h"
#include "layers/store/layer_store.h"

namespace dsec::layers {

// Finds out what in the store is in use.
class Survey {
 public:
  Survey(LayerStore& store, Names& names, Claims& claims, std::string node)
      : store_(&store), names_(&names), claims_(&claims), node_(std::move(node)) {}

  // Names and nodes that a dry run counts as gone.
  std::set<std::string> ignored_names;
  std::set<std::string> ignored_nodes;

  // Adds what is in use now to what was at the previous calls. Fails if it cannot be sure.
  Result<> extend();
  // The same for claims alone.
  Result<> extend_claims();

  // An image, a layer or an object.
  bool is_used(const std::string& digest) const { return used_.contains(digest); }
  // The nodes that claim one of `layers` that no name has.
  std::vector<std::string> holders(const std::set<std::string>& layers) const;

 private:
  Result<> add_claims();
  Result<> add_names();
  Result<> add_objects();

  LayerStore* store_;
  Names* names_;
  Claims* claims_;
  std::string node_;
  std::set<std::string> used_;
  std::set<std::string> named_;
  std::map<std::string, std::string> versions_read_;  // of manifests, by layer
  std::map<std::string, std::set<std::string>> claimed_by_;
};

}  // namespace dsec::layers
