#pragma once

#include "cluster/peer.h"
#include "http/exchange.h"

// Passes a client's request to a node, and the reply back, without parsing either. An error is
// returned if the client has been sent nothing.
namespace dsec::cluster {

struct Relaying {
  std::optional<std::string_view> body;  // if it has been read already
  std::optional<std::string> target;     // in the place of the client's
  bool watches_client = false;           // the node hears of it when the client hangs up
};

Task<Result<>> relay(http::Exchange& exchange, Peer& node, const Relaying& how);

// For a WebSocket, or a request to a sandbox's port. It has a connection of its own.
Task<Result<>> tunnel(http::Exchange& exchange, Peer& node);

}  // namespace dsec::cluster
