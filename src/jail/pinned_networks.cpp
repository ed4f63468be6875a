#include "jail/pinned_networks.h"

#include <sched.h>

#include <thread>

#include "base/file.h"
#include "base/syscall.h"
#include "jail/helper/namespaces.h"
#include "jail/mount.h"

namespace dsec::jail {
namespace {

constexpr const char* networks_dir = "/networks";

std::string pin_of(const std::string& cell) { return networks_dir + ("/" + cell); }

// The calling thread stays in it.
Result<Fd> enter_new_network() {
  DSEC_TRY(DSEC_SYS("make a network namespace", unshare(CLONE_NEWNET)));
  DSEC_TRY(bring_loopback_up());
  return open_at(AT_FDCWD, "/proc/thread-self/ns/net", O_RDONLY);
}

}  // namespace

Result<> pin_new_network(const Keeper& keeper, const std::string& cell) {
  Result<Fd> made;
  std::jthread([&] { made = enter_new_network(); }).join();
  DSEC_ASSIGN(const Fd network, std::move(made));
  return keeper.visit([&]() -> Result<> {
    DSEC_TRY(make_dir(AT_FDCWD, networks_dir));
    DSEC_TRY(write_file(AT_FDCWD, pin_of(cell), ""));
    return bind_mount(path_of(network.get()), pin_of(cell));
  });
}

Result<Fd> open_pinned_network(const Keeper& keeper, const std::string& cell) {
  Fd network;
  DSEC_TRY(keeper.visit([&]() -> Result<> {
    DSEC_ASSIGN(network, open_at(AT_FDCWD, pin_of(cell), O_RDONLY));
    return {};
  }));
  return network;
}

Result<> unpin_network(const Keeper& keeper, const std::string& cell) {
  return keeper.visit([&]() -> Result<> {
    umount2(pin_of(cell).c_str(), MNT_DETACH);
    const Result<int> removed = DSEC_SYS("remove a network", unlink(pin_of(cell).c_str()));
    if (!failed_with(removed, ENOENT)) DSEC_TRY(removed);
    return {};
  });
}

}  // namespace dsec::jail
