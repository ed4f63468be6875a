#include "machine/link.h"

#include <linux/random.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include <array>
#include <cmath>
#include <ctime>
#include <thread>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "wire/machine.h"

namespace dsec::machine {
namespace {

constexpr std::chrono::milliseconds shortest_wait(2);
constexpr std::chrono::milliseconds longest_wait(250);

Result<> reseed(std::string_view seed) {
  struct {
    int bits;
    int size;
    std::array<char, 64> bytes;
  } entropy{};
  entropy.size = static_cast<int>(seed.copy(entropy.bytes.data(), entropy.bytes.size()));
  entropy.bits = 4 * entropy.size;  // it is hex
  DSEC_ASSIGN(const Fd random, open_at(AT_FDCWD, "/dev/urandom", O_WRONLY));
  DSEC_TRY(DSEC_SYS("add entropy", ioctl(random.get(), RNDADDENTROPY, &entropy)));
  DSEC_TRY(DSEC_SYS("reseed", ioctl(random.get(), RNDRESEEDCRNG)));
  return {};
}

[[noreturn]] void serve_call(int socket, const Answer& answer) {
  // Or it would keep other connections open.
  close_range(STDERR_FILENO + 1, socket - 1, 0);
  close_range(socket + 1, ~0U, 0);
  wire::BlockingLink link{Fd(socket)};
  wire::Frame request;
  if (!link.receive(request)) _exit(1);
  const Result<> done = answer(link, request.type);
  if (!done) best_effort(link.send(wire::FrameType::error, wire::encode(done.error())));
  _exit(0);
}

}  // namespace

void carry_calls(Fd port, wire::Mux::Connect connect, int until) {
  wire::Mux mux(std::move(port), std::move(connect));
  pollfd end = {.fd = until, .events = POLLIN};
  // While no server is connected the port only ever reads as closed.
  for (std::chrono::milliseconds wait = shortest_wait; until < 0 || poll(&end, 1, 0) <= 0;) {
    const bool is_connected = mux.turn(until).has_value();
    if (!is_connected) std::this_thread::sleep_for(wait);
    wait = is_connected ? shortest_wait : std::min(2 * wait, longest_wait);
  }
}

Result<Fd> start_answering(const Answer& answer) {
  DSEC_ASSIGN(auto ends, make_socket_pair(SOCK_STREAM));
  DSEC_ASSIGN(const pid_t child, DSEC_SYS("fork", fork()));
  if (child == 0) serve_call(ends.second.get(), answer);
  DSEC_TRY(set_non_blocking(ends.first.get()));
  return std::move(ends.first);
}

// The time is asked for only now, so that it is a moment old at most.
Result<> take_time_and_seed(wire::BlockingLink& link) {
  // A node that could not wait has sent it all the same.
  best_effort(link.send(wire::FrameType::ok));
  wire::Frame frame;
  DSEC_TRY(link.receive(frame));
  DSEC_ASSIGN(const auto wake, wire::decode<wire::Wake>(frame.payload));
  const timespec now = {static_cast<time_t>(wake.unix_seconds),
                        static_cast<long>(std::fmod(wake.unix_seconds, 1) * 1e9)};
  DSEC_TRY(DSEC_SYS("set the clock", clock_settime(CLOCK_REALTIME, &now)));
  return reseed(wake.seed);
}

Failure unknown_call(wire::FrameType type) {
  return invalid_request(concat("this machine was started by an older DSec, which lacks call ",
                                static_cast<int>(type)));
}

Result<Fd> at_socket(std::string_view path, int (*call)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  DSEC_ASSIGN(Fd made, DSEC_SYS_FD("socket",
                                   socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)));
  DSEC_TRY(DSEC_SYS("reach the guest's socket",
                    call(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)));
  return made;
}

}  // namespace dsec::machine
