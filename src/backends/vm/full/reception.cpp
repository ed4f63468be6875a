#include "backends/vm/full/reception.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>

#include "base/descriptors.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::backends {
namespace {

using wire::FrameType;

// Appends what has come. False at the end.
bool read_available(const Fd& socket, std::string& into) {
  std::array<char, 64 * KiB> bytes;
  const auto count = DSEC_SYS("read", read(socket.get(), bytes.data(), bytes.size()));
  into.append(bytes.data(), count.value_or(0));
  return failed_with(count, EAGAIN) || count.value_or(0) > 0;
}

}  // namespace

Reception::Reception(Host& host, Fd wake)
    : host_(host), wake_(std::move(wake)), thread_([this] { serve(); }) {}

Reception::~Reception() {
  close();
  thread_.join();
}

Result<Fd> Reception::connect() {
  DSEC_ASSIGN(auto ends, make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK));
  const std::lock_guard lock(mutex_);
  if (is_closed_) return system_failure("connect to the machine", ECONNREFUSED);
  arrivals_.push_back({.socket = std::move(ends.second)});
  nudge();
  return std::move(ends.first);
}

void Reception::nudge() const { eventfd_write(wake_.get(), 1); }

void Reception::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  arrivals_.clear();
  nudge();
}

void Reception::serve() {
  for (std::list<Visit> visits;;) {
    {
      const std::lock_guard lock(mutex_);
      if (is_closed_) return;
      visits.splice(visits.end(), arrivals_);
    }
    std::vector<pollfd> waits = {{wake_.get(), POLLIN}};
    for (const Visit& visit : visits)
      waits.push_back(
          {visit.socket.get(), visit.stage == Stage::waiting ? short{0} : short{POLLIN}});
    poll(waits.data(), waits.size(), -1);
    if (eventfd_t count = 0; waits[0].revents != 0) eventfd_read(wake_.get(), &count);
    auto wait = waits.begin();
    for (auto visit = visits.begin(); visit != visits.end();)
      visit = attend(*visit, (++wait)->revents) ? std::next(visit) : visits.erase(visit);
  }
}

bool Reception::attend(Visit& visit, short events) {
  if (visit.stage == Stage::waiting) return events == 0 && try_passing_on(visit);
  if (events == 0) return true;
  if (visit.stage == Stage::arriving) return greet(visit);
  if (visit.stage == Stage::reading) return read_setting(visit);
  // Its caller may still be sending, and would take a closed socket for the guest's death.
  std::string ignored;
  return read_available(visit.socket, ignored);
}

bool Reception::greet(Visit& visit) {
  // The node writes a header in one piece.
  if (recv(visit.socket.get(), &visit.header, wire::header_size, MSG_PEEK) != wire::header_size)
    return false;
  switch (visit.header.type) {
    case FrameType::watch:
    case FrameType::stop_clock:  // the machine's own clock stands still with it
      return answer(visit, std::string());
    case FrameType::activity:
      return answer(visit, wire::encode(host_.activity()));
    case FrameType::configure:
    case FrameType::set_network_env:
      visit.stage = Stage::reading;
      return read_setting(visit);
    default:
      visit.stage = Stage::waiting;
      return try_passing_on(visit);
  }
}

bool Reception::read_setting(Visit& visit) {
  if (!read_available(visit.socket, visit.request)) return false;
  if (visit.request.size() < wire::header_size + visit.header.length) return true;
  const wire::Frame request = {visit.header.type,
                               std::exchange(visit.request, {}).substr(wire::header_size)};
  const Result<> noted = host_.note_setting(request);
  return answer(visit, noted ? Result<std::string>() : Failure(noted.error()));
}

bool Reception::try_passing_on(Visit& visit) {
  const Result<bool> taken = host_.pass_on(visit.socket);
  if (taken.value_or(false)) return false;
  return taken || answer(visit, Failure(taken.error()));
}

bool Reception::answer(Visit& visit, const Result<std::string>& reply) {
  const std::string payload = reply ? *reply : wire::encode(reply.error());
  const FrameType type = reply ? FrameType::ok : FrameType::error;
  const std::string frame = concat(wire::Framer().header_for(type, payload.size()), payload);
  visit.stage = Stage::answered;
  return send(visit.socket.get(), frame.data(), frame.size(), MSG_NOSIGNAL) == std::ssize(frame);
}

}  // namespace dsec::backends
