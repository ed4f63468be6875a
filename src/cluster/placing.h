#pragma once

#include "cluster/bursting.h"

namespace dsec::cluster {

// What all sandboxes of one create share.
struct Order {
  Origin origin;
  CreateRequest request;
  Deadline deadline;
  Fleet::Wish wish;
  Bursting* bursting = nullptr;
  Event cancelled;
  // Set if only what its key has made already may be given.
  std::optional<Error> refusal;
};

struct Made {
  PeerPtr node;
  std::string listing;  // the node's reply
};

// Finds a node for one sandbox and has it made there. With a key, no other server can be making it
// elsewhere.
Task<Result<Made>> place_and_create(Fleet& fleet, const Order& order,
                                    std::optional<std::string> key);

Failure cancelled_create();

}  // namespace dsec::cluster
