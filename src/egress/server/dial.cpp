#include "egress/server/dial.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <poll.h>

#include <algorithm>

#include "base/syscall.h"
#include "base/text.h"
#include "egress/trap/routes.h"

namespace dsec::egress {
namespace {

constexpr double connect_seconds = 30;
// For an address that is not the last to try.
constexpr double attempt_seconds = 4;
constexpr size_t longest_proxy_reply = 16 * KiB;

Failure denied() { return system_failure("connect", ECANCELED); }

Result<Fd> connect_to(const Connection& connection, const Peer& peer, Deadline deadline) {
  sockaddr_storage address{};
  const socklen_t size = peer.fill(address);
  DSEC_ASSIGN(Fd opened,
              DSEC_SYS_FD("socket", socket(address.ss_family,
                                           SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)));
  const int on = 1;
  const int idle_seconds = 120;
  setsockopt(opened.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(opened.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  setsockopt(opened.get(), IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
  int error = connect(opened.get(), reinterpret_cast<sockaddr*>(&address), size) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    const Result<> waited = connection.wait_for(opened.get(), POLLOUT, deadline);
    socklen_t length = sizeof error;
    getsockopt(opened.get(), SOL_SOCKET, SO_ERROR, &error, &length);
    if (!waited) error = waited.error().system_errno;
  }
  if (error != 0) return system_failure("connect to " + peer.text(), error);
  return opened;
}

// `approve` is asked before each attempt.
Result<Fd> connect_to_any(const Connection& connection, const std::vector<Place>& places,
                          const std::function<bool(const Place&)>& approve) {
  const Deadline deadline = after_seconds(connect_seconds);
  std::optional<Error> first;
  for (const Place& place : places) {
    if (!approve(place)) return denied();
    const bool is_last = &place == &places.back() || !(&place)[1].peer.ip.is_v4();
    Result<Fd> socket =
        connect_to(connection, place.peer,
                   is_last ? deadline : std::min(deadline, after_seconds(attempt_seconds)));
    if (socket || failed_with(socket, ECANCELED)) return socket;
    if (!first) first = socket.error();
  }
  return Failure(first.value_or(denied().error()));
}

std::string authorization_for(const Url& proxy) {
  if (proxy.login.empty()) return "";
  std::string encoded((4 * proxy.login.size() / 3) + 5, '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(proxy.login.data()),
                                 static_cast<int>(proxy.login.size())));
  return concat("Proxy-Authorization: Basic ", encoded, "\r\n");
}

Result<> open_tunnel(const Connection& connection, const Fd& socket, const Url& proxy) {
  const std::string target = connection.flow().subject();
  DSEC_TRY(connection.send_all(socket.get(),
                               concat("CONNECT ", target, " HTTP/1.1\r\nHost: ", target, "\r\n",
                                      authorization_for(proxy), "\r\n"),
                               connect_seconds));
  // A byte at a time, since what follows is the server's.
  std::string reply;
  const Deadline deadline = after_seconds(connect_seconds);
  while (!reply.ends_with("\r\n\r\n") && reply.size() < longest_proxy_reply)
    DSEC_TRY(connection.receive(socket.get(), reply, 1, deadline));
  if (reply.starts_with("HTTP/1.") && reply.ends_with("\r\n\r\n") && reply.find(" 2") == 8)
    return {};
  return platform_fault(concat("it answered ", quote(reply.substr(0, reply.find('\r')))));
}

Result<Upstream> dial_proxy(Connection& connection, Resolver& resolver, const Site& site,
                            const Url& proxy) {
  DSEC_ASSIGN(const std::vector<Ip> addresses,
              resolver.resolve(site, proxy.host, Lookup::operators));
  std::vector<Place> places;
  for (const Ip& ip : addresses) places.push_back({{ip, proxy.port}});
  DSEC_ASSIGN(Fd socket, connect_to_any(connection, places, [](const Place&) { return true; }));
  const Flow& flow = connection.flow();
  // Most proxies tunnel only to 443.
  if (flow.dialled.port == 80) {
    return Upstream{std::move(socket),
                    "http://" + (flow.name.empty() ? flow.dialled.ip.text() : flow.name),
                    authorization_for(proxy)};
  }
  DSEC_TRY(open_tunnel(connection, socket, proxy));
  return Upstream{std::move(socket)};
}

}  // namespace

Result<Upstream> dial(Connection& connection, Resolver& resolver) {
  DSEC_TRY(connection.await_turn(Work::dial));
  const PolicyPtr policy = connection.tenant().policy();
  const Flow& flow = connection.flow();
  auto approve = [&](const Place& place) {
    return connection.learn([&](Flow& known) { known.reached = place; });
  };
  const std::string host = flow.name.empty() ? flow.dialled.ip.text() : flow.name;
  const Url* proxy = nullptr;
  std::vector<Place> places;
  if (flow.way == Way::endpoint) {
    places.push_back(place_of(policy->route(flow.name, flow.dialled.port).endpoint));
  } else {
    proxy = policy->site().proxy_for(host, flow.dialled.port == 80);
    const auto addresses =
        resolver.resolve(policy->site(), host, proxy != nullptr ? Lookup::brief : Lookup::exact);
    if (proxy == nullptr) DSEC_TRY(addresses);
    for (const Ip& ip : addresses.value_or(std::vector<Ip>()))
      places.push_back(place_of({ip, flow.dialled.port}));
  }
  if (proxy != nullptr) {
    // It may choose any of them.
    if (!std::all_of(places.begin(), places.end(), approve)) return denied();
    Result<Upstream> upstream = dial_proxy(connection, resolver, policy->site(), *proxy);
    return upstream ? std::move(upstream) : with_context(std::move(upstream.error()), "the proxy");
  }
  auto is_closed = [&](const Place& place) { return !policy->may_lead_to(host, place); };
  if (!std::all_of(places.begin(), places.end(), is_closed)) std::erase_if(places, is_closed);
  DSEC_ASSIGN(Fd socket, connect_to_any(connection, places, approve));
  return Upstream{std::move(socket)};
}

}  // namespace dsec::egress
