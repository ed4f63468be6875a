#pragma once

#include <sys/socket.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::http {

// Where a server listens: a unix socket, or else a host and a port.
struct Address {
  std::string unix_path;
  std::string host;
  uint16_t port = 0;
  bool uses_tls = false;
};

// "HOST:PORT", "[IPV6]:PORT" or "unix:PATH".
Result<Address> parse_address(std::string_view text);

// "http://HOST[:PORT]", the same with https, or "unix:PATH".
Result<Address> parse_url(std::string_view url);

// The value of a Host header.
std::string authority_of(const Address& address);

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

// Whether `resolve` may have to wait for a name server.
bool needs_lookup(const Address& address);

// At least one, the best first.
Result<std::vector<SocketAddress>> resolve(const Address& address);

// Whether only this host can reach what listens there.
Result<bool> is_private_to_host(const Address& address);

// Non-blocking and close-on-exec. TCP sends at once, and notices a peer that has vanished within
// two minutes. Accepted sockets inherit both from their listener.
Result<Fd> open_socket(const SocketAddress& address);

}  // namespace dsec::http
