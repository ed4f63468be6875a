#pragma once

#include "egress/server/connection.h"
#include "egress/server/resolver.h"

namespace dsec::egress {

// Asks upstreams on behalf of one connection, and gives up when that is cut. Blocking.
class Fetcher {
 public:
  struct Answer {
    long status = 0;
    std::string content_type;
    std::optional<uint64_t> size;
    Url url;  // after redirects
  };
  struct Order {
    const Site& site;
    const Service& service;
    // Which the operator named. It alone may be in a closed range, and it alone gets its login.
    const Url& home;
    Url url;
    std::string accept;  // if set, the body may travel compressed
    bool wants_body = true;
    // Gets the body of a 200.
    std::function<Result<>(const Answer&, std::string_view)> take;
    // If set, it is asked about each hop: before the lookup, and then with each address.
    std::function<Result<>(const Url&, const std::optional<Place>&)> approve;
  };

  Fetcher(const Connection& connection, Resolver& resolver);

  // An answer of any status is a success.
  Result<Answer> get(const Order& order);

 private:
  Result<std::string> pin_addresses(const Order& order, const Url& url, const Url* proxy);
  Result<Answer> get_once(const Order& order, const Url& url);

  const Connection& connection_;
  Resolver& resolver_;
  std::unique_ptr<void, void (*)(void*)> easy_;
};

}  // namespace dsec::egress
