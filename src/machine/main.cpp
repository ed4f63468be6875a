// dsec-init: the first process of a microVM. It starts a sandbox much as a node starts a container,
// and then carries the node's calls to it.

#include <csignal>

#include "base/file.h"
#include "base/syscall.h"
#include "machine/boot.h"
#include "machine/calls.h"
#include "machine/link.h"
#include "machine/sandbox.h"
#include "wire/codec.h"

namespace dsec::machine {
namespace {

Result<> start() {
  DSEC_ASSIGN(const std::string bytes, read_file(AT_FDCWD, wire::boot_order_name));
  DSEC_ASSIGN(const auto order, wire::decode<wire::BootOrder>(bytes));
  LayerDevices devices(order.layers_are_memory);
  DSEC_TRY(enter_system(devices, order.system));
  DSEC_TRY(start_sandbox(order, devices));
  return order.reclaim_seconds > 0 ? start_reclaim(order.reclaim_seconds) : Result<>();
}

// Returns only on failure.
Result<> serve() {
  DSEC_TRY(load_drivers());
  DSEC_ASSIGN(Fd port, open_port());
  const Result<> started = start();
  if (std::signal(SIGCHLD, SIG_IGN) == SIG_ERR) return system_failure("ignore SIGCHLD", errno);
  auto connect = [&](wire::Service service) {
    return service == wire::Service::guest ? connect_to_guest() : start_call(started);
  };
  carry_calls(std::move(port), connect, -1);
  return platform_fault("the link has ended");
}

}  // namespace
}  // namespace dsec::machine

int main() {
  if (getpid() != 1) return 126;
  const dsec::Result<> failed = dsec::machine::serve();
  dsec::best_effort(dsec::write_all(STDERR_FILENO, "dsec-init: " + failed.error().message + "\n"));
  return 1;
}
