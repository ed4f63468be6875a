#pragma once

#include <functional>
#include <string_view>

#include "async/stream.h"
#include "http/message.h"

namespace dsec::http {

class Exchange;

// Sends `request`, with the body of `exchange`, to an untrusted server, and relays its answer. Both
// stream, and an upgrade becomes a tunnel. The server's redirects to its own paths are put under
// `path_prefix`. Either side's going away ends it, and it is the client connection's last exchange.
// An answer that is not HTTP becomes a 502, with the error that `explain` makes of the reason. With
// none, the blame is on a sandbox's port.
using Explain = std::function<Error(const Error&)>;
Task<> proxy(Exchange& exchange, Request request, Duplex& server, std::string_view path_prefix,
             Explain explain = {});

}  // namespace dsec::http
