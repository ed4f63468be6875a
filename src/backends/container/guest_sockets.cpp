#include "backends/container/guest_sockets.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::backends {
namespace {

// Through the descriptor, since the state directory's own path may not fit in an address.
Result<Fd> with_address(const Fd& dir, const std::string& cell, std::string_view what,
                        int (*call)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  concat(path_of(dir.get()), "/", cell).copy(address.sun_path, sizeof address.sun_path - 1);
  DSEC_ASSIGN(Fd made, DSEC_SYS_FD("socket",
                                   socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)));
  DSEC_TRY(DSEC_SYS(what,
                    call(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)));
  return made;
}

}  // namespace

Result<GuestSockets> GuestSockets::open(const std::string& path) {
  GuestSockets sockets;
  DSEC_ASSIGN(sockets.dir_, open_dir(AT_FDCWD, path));
  return sockets;
}

Result<Fd> GuestSockets::listen(const std::string& cell) const {
  DSEC_ASSIGN(Fd listener, with_address(dir_, cell, "bind a guest's socket", ::bind));
  DSEC_TRY(DSEC_SYS("listen", ::listen(listener.get(), SOMAXCONN)));
  return listener;
}

Result<Fd> GuestSockets::connect(const std::string& cell) const {
  constexpr std::string_view what = "connect to the guest";
  Result<Fd> connected = with_address(dir_, cell, what, ::connect);
  if (failed_with(connected, ENOENT)) return system_failure(what, ECONNREFUSED);
  return connected;
}

void GuestSockets::remove(const std::string& cell) const { unlinkat(dir_.get(), cell.c_str(), 0); }

Result<std::vector<std::string>> GuestSockets::list_cells() const {
  return list_names(dir_.get(), ".");
}

}  // namespace dsec::backends
