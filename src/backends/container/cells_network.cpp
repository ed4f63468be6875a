// How cells are joined to the gateway.

#include <algorithm>

#include "backends/container/cells.h"
#include "base/file.h"
#include "base/text.h"
#include "jail/ids.h"

namespace dsec::backends {

Result<> Cells::open_gateway(const ContainerOptions& options) {
  // Not the keeper's own work, since the keeper may be an older release's.
  DSEC_TRY(keeper_.visit([]() -> Result<> {
    const std::string path = "/layers/0/etc/resolv.conf";
    if (read_file(AT_FDCWD, path).value_or("") != egress::resolver_configuration())
      DSEC_TRY(write_file(AT_FDCWD, path, egress::resolver_configuration()));
    return jail::give_to_sandbox_root(AT_FDCWD, path);
  }));
  auto open_namespace = [this](const std::string& cell) { return open_network_of(cell); };
  DSEC_ASSIGN(gateway_, egress::Gateway::open({options.state_dir, options.network, open_namespace},
                                              cgroups_));
  return {};
}

Result<Fd> Cells::open_network_of(const std::string& cell) const {
  DSEC_ASSIGN(const std::vector<pid_t> guests, cgroups_.processes_in("guests/" + cell));
  for (const pid_t pid : guests) {
    Result<Fd> network = open_at(AT_FDCWD, concat("/proc/", pid, "/ns/net"), O_RDONLY);
    // Asked again: a pid that was reused meanwhile would have us change the host's routes.
    DSEC_ASSIGN(const std::vector<pid_t> still, cgroups_.processes_in("guests/" + cell));
    if (std::ranges::count(still, pid) > 0) return network;
  }
  return platform_fault("its guest has ended");
}

}  // namespace dsec::backends
