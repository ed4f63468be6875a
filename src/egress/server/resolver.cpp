#include "egress/server/resolver.h"

// What replaces these calls is newer than Debian 12's c-ares.
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <poll.h>

#include <algorithm>

#include "base/text.h"

namespace dsec::egress {
namespace {

constexpr size_t most_answers = 16384;
constexpr size_t most_addresses = 16;
constexpr int longest_ttl = 60;

struct Found {
  int status = ARES_ETIMEOUT;
  bool is_done = false;
  std::vector<Ip> addresses;
  int ttl = longest_ttl;
};

void on_found(void* argument, int status, int /*timeouts*/, ares_addrinfo* info) {
  Found& found = *static_cast<Found*>(argument);
  found.is_done = true;
  if (status != ARES_EDESTRUCTION) found.status = status;
  if (info == nullptr) return;
  for (const ares_addrinfo_node* node = info->nodes; node != nullptr; node = node->ai_next) {
    found.addresses.push_back(Peer::of(*node->ai_addr).ip);
    found.ttl = std::min(found.ttl, node->ai_ttl);
  }
  ares_freeaddrinfo(info);
}

void run_one_turn(ares_channel channel) {
  std::array<ares_socket_t, ARES_GETSOCK_MAXNUM> sockets{};
  const auto wanted =
      static_cast<unsigned>(ares_getsock(channel, sockets.data(), ARES_GETSOCK_MAXNUM));
  std::vector<pollfd> watched;
  for (size_t index = 0; index < sockets.size(); ++index) {
    const int events = ((wanted >> index) & 1) * POLLIN |
                       ((wanted >> (index + ARES_GETSOCK_MAXNUM)) & 1) * POLLOUT;
    if (events != 0) watched.push_back({sockets[index], static_cast<short>(events)});
  }
  poll(watched.data(), watched.size(), 100);
  for (const pollfd& one : watched) {
    ares_process_fd(channel, (one.revents & ~POLLOUT) != 0 ? one.fd : ARES_SOCKET_BAD,
                    (one.revents & POLLOUT) != 0 ? one.fd : ARES_SOCKET_BAD);
  }
}

// A channel of its own reads resolv.conf as it is now, and has ports of its own.
Found look_up(const Site& site, const std::string& name, Lookup kind) {
  Found found;
  ares_options options = {
      .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES, .timeout = 1000, .tries = 3};
  const int mask = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                   (kind == Lookup::operators ? 0 : ARES_OPT_FLAGS | ARES_OPT_DOMAINS);
  ares_channel channel = nullptr;
  if (const int status = ares_init_options(&channel, &options, mask); status != ARES_SUCCESS)
    return {status};
  Texts servers;
  for (const Peer& server : site.resolvers) servers.push_back(server.text());
  if (!servers.empty()) ares_set_servers_ports_csv(channel, join(servers, ",").c_str());
  const ares_addrinfo_hints hints = {
      .ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  ares_getaddrinfo(channel, name.c_str(), nullptr, &hints, on_found, &found);
  // Under the five seconds for which a C library waits.
  const Deadline end = after_seconds(kind == Lookup::brief ? 1 : 4);
  while (!found.is_done && Clock::now() < end) run_one_turn(channel);
  ares_destroy(channel);
  return found;
}

}  // namespace

Resolver::Answer Resolver::ask(const Site& site, const std::string& name, Lookup kind) {
  Found found = look_up(site, name, kind);
  if (!found.addresses.empty()) {
    std::ranges::stable_partition(found.addresses, &Ip::is_v4);
    found.addresses.resize(std::min(found.addresses.size(), most_addresses));
    return {std::move(found.addresses), after_seconds(std::max(found.ttl, 1))};
  }
  const Deadline expires = after_seconds(kind == Lookup::brief ? longest_ttl : 1);
  if (found.status == ARES_SUCCESS || found.status == ARES_ENOTFOUND ||
      found.status == ARES_ENODATA)
    return {not_found(concat(name, " has no address")), expires};
  return {platform_fault(concat("look up ", name, ": ", ares_strerror(found.status))), expires};
}

Result<std::vector<Ip>> Resolver::resolve(const Site& site, const std::string& host, Lookup kind) {
  if (const std::optional<Ip> ip = Ip::parse(host)) return std::vector{*ip};
  std::unique_lock lock(mutex_);
  if (answers_.size() >= most_answers) answers_.clear();
  std::shared_future<Answer>& kept = answers_[concat(static_cast<int>(kind), host)];
  const bool is_stale =
      !kept.valid() || (kept.wait_for(std::chrono::seconds(0)) == std::future_status::ready &&
                        kept.get().expires < Clock::now());
  std::promise<Answer> promise;
  if (is_stale) kept = promise.get_future();
  const std::shared_future<Answer> answer = kept;
  lock.unlock();
  if (is_stale) promise.set_value(ask(site, host, kind));
  return answer.get().addresses;
}

void Resolver::forget() {
  const std::lock_guard lock(mutex_);
  answers_.clear();
}

}  // namespace dsec::egress
