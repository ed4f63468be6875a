#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "async/loops.h"
#include "async/task.h"

namespace dsec::http {

class Exchange;
class Tls;

// Answers one request, on any loop. It runs to its end even if the client goes away.
using Handler = std::function<Task<>(Exchange&)>;

// How long a client may keep the server waiting. A handler's own time is never limited.
struct Timeouts {
  double idle_seconds = 600;   // for a request to begin
  double head_seconds = 30;    // from then, for all of its head
  double stall_seconds = 120;  // for each piece of a body, sent or taken
  double linger_seconds = 10;  // to close, after the last reply
};

// An HTTP/1.1 server. Destroy it before its Loops, whether or not they have stopped. Open
// connections keep the handler, so what the handler uses must last until the loops stop.
class Server {
 public:
  // Each address is "HOST:PORT", "[IPV6]:PORT" or "unix:PATH". Port 0 picks a free one. A unix
  // socket that nobody listens on is replaced. Clients wait in the backlog until `start`.
  // With `tls`, all but the unix sockets speak that.
  static Result<std::unique_ptr<Server>> bind(Loops& loops,
                                              const std::vector<std::string>& addresses,
                                              Timeouts timeouts = {},
                                              std::shared_ptr<const Tls> tls = {});

  virtual ~Server() = default;

  // "http[s]://HOST:PORT" or "unix:/PATH" for each address, in order. A wildcard host is given as
  // loopback, so that a local client can use the URL.
  virtual const std::vector<std::string>& urls() const = 0;

  // Starts to accept, and spreads the connections over the loops. Call it once.
  virtual void start(Handler handler) = 0;

  // Refuses new connections and removes the unix sockets. Open connections are still served.
  virtual void stop_accepting() = 0;
};

}  // namespace dsec::http
