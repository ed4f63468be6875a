// What a full VM installs as dsec-guest: a service that carries the node's calls to a guest.

#include <poll.h>

#include <csignal>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "machine/link.h"
#include "resident/guest_process.h"

namespace dsec::resident {
namespace {

Result<Fd> open_port() {
  const std::string ports = "/sys/class/virtio-ports";
  for (const std::string& port : list_names(AT_FDCWD, ports).value_or(std::vector<std::string>())) {
    if (read_file(AT_FDCWD, concat(ports, "/", port, "/name")).value_or("") == "dsec\n")
      return open_at(AT_FDCWD, "/dev/" + port, O_RDWR | O_NONBLOCK);
  }
  return platform_fault("there is no virtio port called dsec; is virtio_console loaded?");
}

// A node that is still linked to an earlier guest takes this for a bad frame, and starts afresh.
void announce(const Fd& port) {
  const std::string noise(wire::Mux::longest_payload + 64, '\xFF');
  pollfd room = {.fd = port.get(), .events = POLLOUT};
  for (std::string_view rest = noise; !rest.empty() && poll(&room, 1, 1000) > 0;) {
    const ssize_t count = write(port.get(), rest.data(), rest.size());
    if (count <= 0) return;
    rest.remove_prefix(count);
  }
}

Result<> answer(wire::BlockingLink& link, wire::FrameType type) {
  if (type == wire::FrameType::sync) {
    sync();
  } else {
    DSEC_TRY(type == wire::FrameType::wake ? machine::take_time_and_seed(link)
                                           : machine::unknown_call(type));
  }
  return link.send(wire::FrameType::ok);
}

Result<> serve() {
  DSEC_ASSIGN(Fd port, open_port());
  DSEC_ASSIGN(const Fd guest, start_guest());
  if (std::signal(SIGCHLD, SIG_IGN) == SIG_ERR) return system_failure("ignore SIGCHLD", errno);
  announce(port);
  auto connect = [](wire::Service service) {
    return service == wire::Service::guest ? connect_to_guest() : machine::start_answering(answer);
  };
  machine::carry_calls(std::move(port), connect, guest.get());
  return platform_fault("the process that runs commands has ended");
}

}  // namespace
}  // namespace dsec::resident

int main() {
  const dsec::Result<> failed = dsec::resident::serve();
  dsec::best_effort(dsec::write_all(STDERR_FILENO, "dsec-guest: " + failed.error().message + "\n"));
  return 1;
}
