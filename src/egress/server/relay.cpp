#include "egress/server/relay.h"

#include <fcntl.h>
#include <poll.h>

#include "egress/inspect/inspector.h"

namespace dsec::egress {
namespace {

constexpr size_t copy_bytes = 64 * KiB;
// Until the start of a message is taken for another protocol's whole one.
constexpr int undecided_ms = 1000;
// For a server that has closed its side, and does not take the rest of an upload.
constexpr double stall_seconds = 120;

bool is_harmless(ssize_t count) { return count >= 0 || errno == EAGAIN || errno == EINTR; }

// One direction. It reads only when all that it read before has been written.
class Lane {
 public:
  Lane(int from, int to, PipePool& pipes, Tenant& tenant)
      : from_(from), to_(to), pipes_(pipes), tenant_(tenant) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() { release_pipe(); }

  bool has_cargo() const { return !is_over_ && (piped_ > 0 || !cargo.empty()); }
  bool wants_input() const { return !is_over_ && !has_ended_ && !has_cargo(); }
  bool has_ended() const { return has_ended_; }
  bool is_over() const { return is_over_; }
  void abandon() { is_over_ = true; }

  // These give false if the socket has failed.
  bool read_into(std::string& bytes) {
    std::array<char, copy_bytes> block;
    const ssize_t count = recv(from_, block.data(), block.size(), 0);
    if (count > 0) bytes.append(block.data(), count);
    has_ended_ = count == 0;
    return is_harmless(count);
  }

  bool read() {
    pipe_ = pipes_.take(tenant_.pipes);
    if (!pipe_) return read_into(cargo);
    const ssize_t count = splice(from_, nullptr, pipe_->second.get(), nullptr, PipePool::pipe_bytes,
                                 SPLICE_F_NONBLOCK);
    const bool is_well = is_harmless(count);
    piped_ = std::max<ssize_t>(count, 0);
    if (piped_ > 0) return true;
    release_pipe();
    // At an urgent byte splice finds nothing, or the end, though more follows. `recv` steps over
    // it.
    return is_well && read_into(cargo);
  }

  bool write() {
    if (has_cargo()) {
      const ssize_t count =
          pipe_ ? splice(pipe_->first.get(), nullptr, to_, nullptr, piped_, SPLICE_F_NONBLOCK)
                : send(to_, cargo.data(), cargo.size(), MSG_NOSIGNAL);
      if (count < 0) return is_harmless(count);
      if (pipe_) {
        piped_ -= count;
      } else {
        cargo.erase(0, count);
      }
      if (piped_ == 0) release_pipe();
    }
    if (!is_over_ && has_ended_ && !has_cargo()) {
      shutdown(to_, SHUT_WR);
      is_over_ = true;
    }
    return true;
  }

  std::string cargo;

 private:
  void release_pipe() {
    if (pipe_) pipes_.give_back(std::move(pipe_), piped_ == 0, tenant_.pipes);
  }

  const int from_;
  const int to_;
  PipePool& pipes_;
  Tenant& tenant_;
  PipePool::Pipe pipe_;
  size_t piped_ = 0;
  bool has_ended_ = false;
  bool is_over_ = false;
};

Inspector::Options inspection_of(Connection& connection, const Upstream& upstream) {
  Flow opaque = connection.flow();
  opaque.is_opaque = true;
  const bool is_for_proxy = !upstream.proxy_origin.empty();
  auto accept = [&connection, is_for_proxy](const std::optional<std::string>& host) {
    if (host) return connection.learn([&](Flow& flow) { flow.claimed = *host; });
    if (!is_for_proxy) return connection.learn([](Flow& flow) { flow.is_opaque = true; });
    connection.fail(EventKind::connection_denied,
                    "through the proxy, port 80 carries only plain requests");
    return false;
  };
  return {.accept = accept,
          .is_tolerant = !is_for_proxy && !connection.tenant().policy()->objection_to(opaque),
          .proxy_origin = upstream.proxy_origin,
          .proxy_headers = upstream.proxy_headers};
}

class Relay {
 public:
  Relay(Connection& connection, const Upstream& upstream, PipePool& pipes)
      : connection_(connection),
        outside_(upstream.socket.get()),
        up_(connection.socket(), outside_, pipes, connection.tenant()),
        down_(outside_, connection.socket(), pipes, connection.tenant()),
        inspection_(inspection_of(connection, upstream)),
        inspector_(inspection_),
        inspects_(connection.flow().way == Way::relay) {}

  // False unless both directions end in good order.
  bool run() {
    while (!up_.is_over() || !down_.is_over()) {
      const bool reads_client = up_.wants_input() && !inspector_.awaits_upgrade();
      pollfd inside = {connection_.socket(), events(reads_client, down_.has_cargo())};
      pollfd outside = {outside_, events(down_.wants_input(), up_.has_cargo())};
      // A socket that is closed both ways is always ready, though it may hold bytes.
      if (outside.events == 0) outside.fd = -1;
      if (inside.events == 0 && down_.is_over()) inside.fd = -1;
      const bool may_give_up = reads_client && inspection_.is_tolerant && inspector_.is_undecided();
      std::array watched = {inside, outside};
      const int ready =
          poll(watched.data(), watched.size(), may_give_up || inside.fd < 0 ? undecided_ms : -1);
      if (connection_.is_cut() || (watched[0].revents & POLLERR) != 0) return false;
      if (inside.events == 0 && watched[0].revents != 0) return false;

      if (ready == 0 && may_give_up && !inspector_.give_up(up_.cargo)) return false;
      if (reads_client && watched[0].revents != 0 && !read_client()) return false;
      if (down_.wants_input() && watched[1].revents != 0 && !read_server()) return false;
      if (!up_.write()) {
        // The server may have said why before it closed.
        up_.abandon();
        was_reset_ = true;
      }
      if ((was_reset_ && down_.has_ended()) || !down_.write()) return false;
    }
    return true;
  }

 private:
  static short events(bool reads, bool writes) {
    return static_cast<short>((reads ? POLLIN : 0) | (writes ? POLLOUT : 0));
  }

  bool read_client() {
    if (!inspects_ || inspector_.is_done()) return up_.read();
    std::string bytes;
    if (!up_.read_into(bytes) || !inspector_.feed(bytes, up_.cargo)) return false;
    const bool is_whole = up_.has_ended() && inspection_.is_tolerant && inspector_.is_undecided();
    return !is_whole || inspector_.give_up(up_.cargo);
  }

  bool read_server() {
    if (inspector_.awaits_upgrade()) {
      constexpr std::string_view switching = "HTTP/1.1 101";
      std::string start(switching.size(), '\0');
      if (recv(outside_, start.data(), start.size(), MSG_PEEK) < 0) return errno == EAGAIN;
      if (!inspector_.settle_upgrade(start == switching, up_.cargo)) return false;
    }
    return down_.read();
  }

  Connection& connection_;
  const int outside_;
  Lane up_;
  Lane down_;
  const Inspector::Options inspection_;
  Inspector inspector_;
  const bool inspects_;
  bool was_reset_ = false;
};

}  // namespace

void relay(Connection& connection, const Upstream& upstream, PipePool& pipes) {
  if (Relay(connection, upstream, pipes).run() &&
      connection.deliver(upstream.socket.get(), stall_seconds))
    return;
  connection.cut();
  reset_connection(upstream.socket.get());
}

}  // namespace dsec::egress
