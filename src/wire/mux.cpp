// A frame is a kind, a connection's number, a length, the payload, and a byte that is not zero.
// Zeros between frames are skipped. So a run of them ends any frame that a killed server left
// unfinished, and marks it as torn.

#include "wire/mux.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/random.h"
#include "base/syscall.h"
#include "wire/codec.h"

namespace dsec::wire {
namespace {

constexpr size_t mux_header_size = 1 + (2 * sizeof(uint32_t));
constexpr char whole_mark = '\xA5';
constexpr size_t greeting_size = 32;
constexpr size_t most_lingering = 64;

uint32_t number_at(std::string_view bytes) {
  uint32_t number = 0;
  std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return number;
}

}  // namespace

Mux::Mux(Fd link, Connect connect) : connect_(std::move(connect)), link_(std::move(link)) {}

void Mux::open(Service service, Fd socket) {
  while (connections_.contains(++last_number_)) {
  }
  connections_[last_number_] = {
      .socket = std::move(socket), .service = service, .is_announced = false};
}

void Mux::greet(Fd link, bool may_be_torn) {
  std::erase_if(connections_, [](const auto& entry) { return entry.second.is_announced; });
  link_ = std::move(link);
  in_.clear();
  out_.assign(may_be_torn ? mux_header_size + longest_payload + 1 : 0, '\0');
  awaited_greeting_ = random_hex(greeting_size);
  send(Kind::hello, 0, awaited_greeting_);
  is_held_ = false;
  hushes_unanswered_ = 0;
}

void Mux::hush() {
  send(Kind::hush);
  is_held_ = true;
  ++hushes_unanswered_;
}

void Mux::carry_on(Fd link) {
  if (link.is_open()) link_ = std::move(link);
  send(Kind::carry_on);
  is_held_ = false;
}

void Mux::drop_link() {
  link_.reset();
  is_held_ = true;
}

void Mux::send(Kind kind, uint32_t number, std::string_view payload) {
  const std::array numbers = {number, static_cast<uint32_t>(payload.size())};
  out_ += static_cast<char>(kind);
  out_.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
  out_ += payload;
  out_ += whole_mark;
}

bool Mux::may_read(const Connection& connection) const {
  return !connection.is_drained && !connection.peer_has_closed && connection.credit > 0 &&
         out_.size() < window;
}

Result<> Mux::turn(int wake) {
  if (!is_held_) tend_connections();
  DSEC_TRY(write_link());

  std::vector<pollfd> waits = {
      {wake, POLLIN}, {link_.get(), static_cast<short>(POLLIN | (out_.empty() ? 0 : POLLOUT))}};
  std::vector<uint32_t> numbers;
  for (const auto& [number, connection] : connections_) {
    const auto events = static_cast<short>((may_read(connection) ? POLLIN : 0) |
                                           (connection.inbox.empty() ? 0 : POLLOUT));
    if (is_held_ || (events == 0 && connection.has_hung_up)) continue;
    waits.push_back({connection.socket.get(), events});
    numbers.push_back(number);
  }
  DSEC_TRY(DSEC_SYS("poll", poll(waits.data(), waits.size(), -1)));

  for (size_t index = 0; index < numbers.size(); ++index) {
    const short events = waits[2 + index].revents;
    Connection& connection = connections_.at(numbers[index]);
    if ((events & (POLLHUP | POLLERR)) != 0) connection.has_hung_up = true;
    if ((events & ~POLLOUT) != 0 && may_read(connection)) collect(numbers[index], connection);
  }
  return (waits[1].revents & ~POLLOUT) != 0 ? read_link() : Result<>();
}

Result<> Mux::write_link() {
  while (link_.is_open() && !out_.empty()) {
    // The machine's end is no socket.
    const Result<ssize_t> count = DSEC_SYS(
        "write to the link",
        connect_ ? write(link_.get(), out_.data(), out_.size())
                 : ::send(link_.get(), out_.data(), out_.size(), MSG_NOSIGNAL | MSG_DONTWAIT));
    if (failed_with(count, EAGAIN)) return {};
    DSEC_TRY(count);
    out_.erase(0, *count);
  }
  return {};
}

Result<> Mux::read_link() {
  std::array<char, 2 * longest_payload> bytes;
  // A virtio port gives a page at a time.
  for (size_t total = 0; total < bytes.size();) {
    const auto count = DSEC_SYS("read the link", read(link_.get(), bytes.data(), bytes.size()));
    if (failed_with(count, EAGAIN) || (count == 0 && total > 0)) break;
    DSEC_TRY(count);
    if (*count == 0) return system_failure("read the link", ECONNRESET);
    in_.append(bytes.data(), *count);
    total += *count;
  }
  if (!find_greeting()) return {};

  std::string_view rest = in_;
  Result<> taken;
  while (taken) {
    rest.remove_prefix(std::min(rest.find_first_not_of('\0'), rest.size()));
    if (rest.size() < mux_header_size) break;
    const size_t length = number_at(rest.substr(1 + sizeof(uint32_t)));
    if (length > longest_payload) return malformed("an overlong frame");
    if (rest.size() <= mux_header_size + length) break;
    if (rest[mux_header_size + length] == whole_mark) {
      taken = take_frame(static_cast<Kind>(rest[0]), number_at(rest.substr(1)),
                         rest.substr(mux_header_size, length));
    } else if (!connect_) {
      taken = malformed("a torn frame");
    }
    rest.remove_prefix(mux_header_size + length + 1);
  }
  in_.erase(0, in_.size() - rest.size());
  return taken;
}

// All that comes before it was meant for someone else.
bool Mux::find_greeting() {
  if (awaited_greeting_.empty()) return true;
  const size_t found = in_.find(awaited_greeting_);
  if (found == std::string::npos) {
    in_.erase(0, in_.size() - std::min(in_.size(), greeting_size));
    return false;
  }
  in_.erase(0, found + greeting_size);
  awaited_greeting_.clear();
  return true;
}

Result<> Mux::take_frame(Kind kind, uint32_t number, std::string_view payload) {
  if (kind == Kind::hushed && hushes_unanswered_ > 0) {
    --hushes_unanswered_;
  } else if (kind == Kind::open && connect_) {
    accept(number, payload);
  } else if (kind == Kind::hello && connect_) {
    connections_.clear();
    out_ = payload;
    is_held_ = false;
  } else if ((kind == Kind::hush || kind == Kind::carry_on) && connect_) {
    is_held_ = kind == Kind::hush;
    if (is_held_) send(Kind::hushed);
  } else if (kind < Kind::data || kind > Kind::close) {
    return malformed("an unexpected frame");
  } else if (const auto found = connections_.find(number);
             found != connections_.end() && found->second.is_announced) {
    return take_for(found->second, kind, payload);
  }
  return {};
}

Result<> Mux::take_for(Connection& connection, Kind kind, std::string_view payload) {
  if (kind == Kind::data) {
    if (connection.inbox.size() + connection.uncredited + payload.size() > window)
      return malformed("more than there was room for");
    connection.inbox += payload;
  } else if (kind == Kind::credit) {
    connection.credit = std::min(connection.credit + number_at(payload), window);
  } else {
    (kind == Kind::shut ? connection.peer_has_shut : connection.peer_has_closed) = true;
  }
  return {};
}

void Mux::accept(uint32_t number, std::string_view service) {
  Result<Fd> socket = connect_(static_cast<Service>(number_at(service)));
  if (!socket) return send(Kind::close, number);
  connections_[number] = {.socket = std::move(*socket)};
}

void Mux::deliver(uint32_t number, Connection& connection) {
  std::string& inbox = connection.inbox;
  if (!inbox.empty()) {
    const Result<ssize_t> sent =
        DSEC_SYS("send", ::send(connection.socket.get(), inbox.data(), inbox.size(), MSG_NOSIGNAL));
    // What nobody will read is dropped, so that its writer gets to read on.
    const size_t count = failed_with(sent, EAGAIN) ? 0 : sent.value_or(std::ssize(inbox));
    inbox.erase(0, count);
    connection.uncredited += count;
    if (inbox.empty()) inbox.shrink_to_fit();
  }
  // A peer that sends on without reading gets no more credit, and so cannot fill our memory.
  if (connection.uncredited >= window / 2 && out_.size() < 2 * window) {
    const auto credit = static_cast<uint32_t>(std::exchange(connection.uncredited, 0));
    send(Kind::credit, number, {reinterpret_cast<const char*>(&credit), sizeof credit});
  }
  if (inbox.empty() && std::exchange(connection.peer_has_shut, false))
    shutdown(connection.socket.get(), SHUT_WR);
}

void Mux::collect(uint32_t number, Connection& connection) {
  std::array<char, longest_payload> bytes;
  const size_t most = std::min(bytes.size(), connection.credit);
  const auto count = DSEC_SYS("read", read(connection.socket.get(), bytes.data(), most));
  if (failed_with(count, EAGAIN)) return;
  if (count.value_or(0) > 0) {
    connection.credit -= *count;
    return send(Kind::data, number, std::string_view(bytes.data(), *count));
  }
  connection.is_drained = true;
  if (!connection.has_hung_up) send(Kind::shut, number);
}

void Mux::tend_connections() {
  size_t lingering = 0;
  for (auto entry = connections_.begin(); entry != connections_.end();) {
    auto& [number, connection] = *entry;
    if (!std::exchange(connection.is_announced, true))
      send(Kind::open, number, std::string(1, static_cast<char>(connection.service)));
    deliver(number, connection);
    // What a closed socket still holds waits for credit, which a machine may never give.
    const bool is_stuck = connection.has_hung_up && connection.credit == 0 && !connect_;
    const bool ends_here = connection.has_hung_up &&
                           (connection.is_drained || (is_stuck && ++lingering > most_lingering));
    if (ends_here && !connection.peer_has_closed) send(Kind::close, number);
    const bool is_over = ends_here || (connection.peer_has_closed && connection.inbox.empty());
    entry = is_over ? connections_.erase(entry) : std::next(entry);
  }
}

}  // namespace dsec::wire
