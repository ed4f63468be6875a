#pragma once

#include "layers/gc/records.h"
#include "meta/store.h"

// How a node joins a store and leaves it.
namespace dsec::layers {

// Opens the store, and fills in the `writer` and `must_exist` of `options`.
Result<std::unique_ptr<ObjectStore>> join_store(const std::string& node, StoreOptions& options,
                                                meta::Store& metadata);

NodeNote note_of_this_node(const std::string& writer);

// For the claim on the layers of names that only this node has. It outlasts `give_up_claims`.
std::string new_local_claim_name(const std::string& node);

// With no server running and no sandbox left: tells the store that this node uses nothing.
Result<> give_up_claims(meta::Store& metadata);

// Of the store that the node used last. Nothing if it has never run.
Result<std::optional<std::string>> last_store_location(meta::Store& metadata);

}  // namespace dsec::layers
