#include "egress/server/switchboard.h"

#include <netinet/in.h>
#include <sys/epoll.h>

#include <cstring>
#include <thread>

#include "base/defer.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "egress/index/serve.h"
#include "egress/server/name_service.h"
#include "egress/server/relay.h"

namespace dsec::egress {
namespace {

constexpr int per_turn = 8;
constexpr int most_lookups = 128;  // under way for one sandbox
constexpr size_t most_threads = 8192;
// The last quarter of the node's room is for sandboxes that have no more than this.
constexpr size_t modest_share = 8;

struct Datagram {
  std::string bytes;
  Peer from;
  Peer to;
};

std::optional<Datagram> receive_datagram(const Fd& socket) {
  std::string bytes(512, '\0');
  sockaddr_in from{};
  sockaddr_in to{};
  iovec part = {bytes.data(), bytes.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof to)> space{};
  msghdr header = {&from, sizeof from, &part, 1, space.data(), space.size()};
  const ssize_t size = recvmsg(socket.get(), &header, 0);
  if (size < 0 || CMSG_FIRSTHDR(&header) == nullptr) return std::nullopt;
  std::memcpy(&to, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof to);
  bytes.resize(size);
  return Datagram{std::move(bytes), Peer::of(reinterpret_cast<sockaddr&>(from)),
                  Peer::of(reinterpret_cast<sockaddr&>(to))};
}

void reply_to(const Tenant& tenant, const Datagram& query, std::string_view answer) {
  const std::string packet = udp_packet(query.to.ip.v4_number(), query.to.port,
                                        query.from.ip.v4_number(), query.from.port, answer);
  sockaddr_storage address{};
  const socklen_t size = query.from.fill(address);
  sendto(tenant.trap().answers.get(), packet.data(), packet.size(), 0,
         reinterpret_cast<sockaddr*>(&address), size);
}

bool is_for_resolver(const Flow& flow) {
  return flow.dialled == Peer{Ip::v4(resolver_address), dns_port};
}

}  // namespace

Result<> Switchboard::add(const TenantPtr& tenant) {
  const std::lock_guard lock(mutex_);
  for (const int fd : {tenant->trap().listener.get(), tenant->trap().queries.get()}) {
    epoll_event event = {.events = EPOLLIN, .data = {.fd = fd}};
    DSEC_TRY(DSEC_SYS("watch a socket", epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event)));
    tenants_[fd] = tenant;
  }
  return {};
}

void Switchboard::remove(const TenantPtr& tenant) {
  const std::lock_guard lock(mutex_);
  for (const int fd : {tenant->trap().listener.get(), tenant->trap().queries.get()}) {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
    tenants_.erase(fd);
  }
}

Result<> Switchboard::run() {
  for (std::array<epoll_event, 64> ready;;) {
    const int patience = wake_rested();
    DSEC_ASSIGN(const int count, DSEC_SYS("epoll_wait", epoll_wait(epoll_.get(), ready.data(),
                                                                   ready.size(), patience)));
    for (const epoll_event& event : std::span(ready).first(count)) {
      const int fd = event.data.fd;
      std::unique_lock lock(mutex_);
      if (!tenants_.contains(fd)) continue;
      const TenantPtr tenant = tenants_.at(fd);
      lock.unlock();
      const bool is_listener = fd == tenant->trap().listener.get();
      for (int turn = 0; turn < per_turn; ++turn) {
        if (!(is_listener ? accept_one(tenant) : answer_one(tenant))) break;
        // A listener never rests, since no limit counts the bytes of connections in its queue.
        if (is_listener) continue;
        if (const Deadline next = tenant->take_turn(Work::request); next > Clock::now()) {
          rest(fd, next);
          break;
        }
      }
    }
  }
}

void Switchboard::rest(int fd, Deadline until) {
  epoll_event event = {.data = {.fd = fd}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event) == 0) resting_.emplace(until, fd);
}

int Switchboard::wake_rested() {
  for (; !resting_.empty(); resting_.erase(resting_.begin())) {
    const auto [until, fd] = *resting_.begin();
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now());
    if (left.count() > 0) return static_cast<int>(left.count());
    // Harmless if its sandbox has gone, even if another now has the number.
    epoll_event event = {.events = EPOLLIN, .data = {.fd = fd}};
    epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event);
  }
  return -1;
}

bool Switchboard::start_thread(size_t held, std::function<void()> work) {
  std::unique_lock lock(mutex_);
  // A sandbox has four descriptors, and a thread two or for a moment a few more.
  const size_t taken = (2 * tenants_.size()) + (2 * PipePool::most_pipes) + 64;
  lock.unlock();
  const size_t room =
      std::min(most_threads, (descriptor_limit_ - std::min(taken, descriptor_limit_)) / 3);
  if (threads_ >= (held > modest_share ? room * 3 / 4 : room)) return false;
  ++threads_;
  try {
    std::thread([this, work = std::move(work)] {
      const Defer leave([&] { --threads_; });
      try {
        work();
      } catch (const std::exception& exception) {
        log_error(concat("a connection failed: ", exception.what()));
      }
    }).detach();
    return true;
  } catch (const std::system_error&) {
    --threads_;
    return false;
  }
}

bool Switchboard::answer_one(const TenantPtr& tenant) {
  const std::optional<Datagram> datagram = receive_datagram(tenant->trap().queries);
  if (!datagram) return false;
  const std::optional<DnsQuery> query = DnsQuery::parse(datagram->bytes);
  if (!query) return true;
  if (const std::optional<std::string> answer = answer_query(*tenant, *query, nullptr)) {
    reply_to(*tenant, *datagram, *answer);
    return true;
  }
  auto look_up = [this, tenant, datagram, query] {
    const Defer leave([&] { --tenant->lookups; });
    reply_to(*tenant, *datagram, answer_query(*tenant, *query, &resolver_).value_or(""));
  };
  const int held = ++tenant->lookups;
  if (held <= most_lookups && start_thread(held, look_up)) return true;
  --tenant->lookups;
  if (held > most_lookups) {
    tenant->note(EventKind::connection_limit, "lookups", concat(most_lookups, " are under way"));
  } else {
    tenant->note(EventKind::gateway_fault, query->name, "the node has no room for a lookup");
  }
  reply_to(*tenant, *datagram, query->answer(DnsQuery::Verdict::failed));
  return true;
}

bool Switchboard::accept_one(const TenantPtr& tenant) {
  Fd socket(accept4(tenant->trap().listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket.is_open()) {
    // The listener stays ready until a descriptor is free.
    if (errno == EMFILE || errno == ENFILE)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return false;
  }
  sockaddr_storage local{};
  socklen_t size = sizeof local;
  if (getsockname(socket.get(), reinterpret_cast<sockaddr*>(&local), &size) != 0) return true;
  Flow flow = {.dialled = Peer::of(reinterpret_cast<sockaddr&>(local))};
  flow.name = tenant->name_at(flow.dialled.ip.v4_number()).value_or("");
  const auto connection = std::make_shared<Connection>(tenant, std::move(socket), std::move(flow));
  if (!admit(*connection)) return true;

  auto serve_to_the_end = [this, connection] {
    serve(*connection);
    // The client may take as long as it likes: the connection is one of its own until then.
    connection->deliver(connection->socket(), std::nullopt);
  };
  const size_t held = tenant->connection_count();
  const int64_t most = tenant->policy()->site().settings.max_connections;
  if (std::cmp_greater(held, most)) {
    connection->fail(EventKind::connection_limit, concat("it has ", most, " connections open"));
  } else if (!start_thread(held, serve_to_the_end)) {
    connection->fail(EventKind::gateway_fault, "the node has no room for a connection");
  }
  return true;
}

bool Switchboard::admit(Connection& connection) {
  const Flow& flow = connection.flow();
  if (is_for_resolver(flow)) return true;
  const uint32_t address = flow.dialled.ip.v4_number();
  if (flow.name.empty() && address >> gateway_host_bits == gateway_network >> gateway_host_bits) {
    connection.fail(EventKind::connection_denied, "no lookup gave this address");
    return false;
  }
  const Way way = flow.name.empty()
                      ? Way::relay
                      : connection.tenant().policy()->route(flow.name, flow.dialled.port).way;
  return connection.learn([&](Flow& known) { known.way = way; });
}

void Switchboard::serve(Connection& connection) {
  const Flow& flow = connection.flow();
  if (is_for_resolver(flow)) return best_effort(serve_dns_over_tcp(connection, resolver_));
  if (flow.way == Way::index || flow.way == Way::mirror)
    return serve_packages(connection, resolver_, shelf_);
  const Result<Upstream> upstream = dial(connection, resolver_);
  if (upstream) return relay(connection, *upstream, pipes_);
  if (failed_with(upstream, ECANCELED)) return connection.cut();
  const bool is_ours = failed_with(upstream, EMFILE) || failed_with(upstream, ENFILE);
  connection.fail(is_ours ? EventKind::gateway_fault : EventKind::upstream_failed,
                  upstream.error().message);
}

}  // namespace dsec::egress
