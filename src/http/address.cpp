#include "http/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include <cstring>
#include <memory>

#include "base/syscall.h"
#include "base/text.h"

namespace dsec::http {
namespace {

constexpr std::string_view unix_scheme = "unix:";
constexpr std::string_view http_scheme = "http://";
constexpr std::string_view https_scheme = "https://";

Result<Address> parse_unix(std::string_view path) {
  constexpr size_t longest = sizeof(sockaddr_un::sun_path) - 1;
  if (path.empty() || path.size() > longest) {
    return invalid_request(
        concat("a unix socket's path must have 1 to ", longest, " bytes: ", quote(path)));
  }
  return Address{.unix_path = std::string(path)};
}

std::optional<Address> parse_host_and_port(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::optional<uint16_t> port = parse_number<uint16_t>(text.substr(colon + 1));
  std::string_view host = text.substr(0, colon);
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  if (is_ipv6) host = host.substr(1, host.size() - 2);
  if (!port || host.empty() || host.contains(':') != is_ipv6) return std::nullopt;
  if (host.find_first_of("/@[] \r\n") != std::string_view::npos) return std::nullopt;
  return Address{.host = std::string(host), .port = *port};
}

Result<> set_option(const Fd& socket, int level, int name, int value) {
  DSEC_TRY(DSEC_SYS("setsockopt", setsockopt(socket.get(), level, name, &value, sizeof value)));
  return {};
}

}  // namespace

Result<Address> parse_address(std::string_view text) {
  if (text.starts_with(unix_scheme)) return parse_unix(text.substr(unix_scheme.size()));
  if (auto address = parse_host_and_port(text)) return std::move(*address);
  return invalid_request(
      concat("an address must be HOST:PORT, [IPV6]:PORT or unix:PATH, not ", quote(text)));
}

Result<Address> parse_url(std::string_view url) {
  if (url.starts_with(unix_scheme)) return parse_unix(url.substr(unix_scheme.size()));
  if (const bool uses_tls = url.starts_with(https_scheme);
      uses_tls || url.starts_with(http_scheme)) {
    std::string authority(url.substr((uses_tls ? https_scheme : http_scheme).size()));
    if (authority.ends_with('/')) authority.pop_back();
    if (authority.ends_with(']') || !authority.contains(':'))
      authority += uses_tls ? ":443" : ":80";
    if (auto address = parse_host_and_port(authority)) {
      address->uses_tls = uses_tls;
      return std::move(*address);
    }
  }
  return invalid_request(
      concat("a URL must be http://HOST:PORT, https://HOST:PORT or unix:PATH, not ", quote(url)));
}

std::string authority_of(const Address& address) {
  if (!address.unix_path.empty()) return "localhost";
  if (address.host.contains(':')) return concat("[", address.host, "]:", address.port);
  return concat(address.host, ":", address.port);
}

bool needs_lookup(const Address& address) {
  in_addr ipv4{};
  return address.unix_path.empty() && !address.host.contains(':') &&
         inet_pton(AF_INET, address.host.c_str(), &ipv4) != 1;
}

Result<std::vector<SocketAddress>> resolve(const Address& address) {
  std::vector<SocketAddress> found;
  auto add = [&](const void* bytes, socklen_t size) {
    found.push_back({.size = size});
    std::memcpy(&found.back().storage, bytes, size);
  };
  if (!address.unix_path.empty()) {
    sockaddr_un local = {.sun_family = AF_UNIX};
    address.unix_path.copy(local.sun_path, sizeof local.sun_path - 1);
    add(&local, sizeof local);
    return found;
  }
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int error =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first);
  if (error != 0) {
    return platform_fault(concat("look up ", quote(address.host), ": ", gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    add(each->ai_addr, each->ai_addrlen);
  }
  return found;
}

Result<bool> is_private_to_host(const Address& address) {
  if (!address.unix_path.empty()) return true;
  DSEC_ASSIGN(const std::vector<SocketAddress> resolved, resolve(address));
  const SocketAddress& first = resolved.front();
  if (first.storage.ss_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(first.get())->sin6_addr);
  const in_addr_t ipv4 = ntohl(reinterpret_cast<const sockaddr_in*>(first.get())->sin_addr.s_addr);
  return ipv4 >> 24U == IN_LOOPBACKNET;
}

Result<Fd> open_socket(const SocketAddress& address) {
  const int family = address.storage.ss_family;
  DSEC_ASSIGN(Fd opened,
              DSEC_SYS_FD("socket", socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)));
  if (family == AF_UNIX) return opened;
  DSEC_TRY(set_option(opened, SOL_SOCKET, SO_REUSEADDR, 1));
  DSEC_TRY(set_option(opened, IPPROTO_TCP, TCP_NODELAY, 1));
  DSEC_TRY(set_option(opened, SOL_SOCKET, SO_KEEPALIVE, 1));
  DSEC_TRY(set_option(opened, IPPROTO_TCP, TCP_KEEPIDLE, 60));
  DSEC_TRY(set_option(opened, IPPROTO_TCP, TCP_KEEPINTVL, 10));
  DSEC_TRY(set_option(opened, IPPROTO_TCP, TCP_KEEPCNT, 6));
  // Lets "[::]:PORT" and "0.0.0.0:PORT" be two listeners.
  if (family == AF_INET6) DSEC_TRY(set_option(opened, IPPROTO_IPV6, IPV6_V6ONLY, 1));
  return opened;
}

}  // namespace dsec::http
