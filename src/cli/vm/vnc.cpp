#include "cli/vm/vnc.h"

#include <sys/stat.h>

#include <boost/asio/this_coro.hpp>

#include "cli/connection.h"
#include "cli/output.h"
#include "cli/signal_guard.h"
#include "http/listener.h"
#include "http/together.h"
#include "service/desktops.h"

namespace dsec::cli {
namespace {

// VNC has no use for half a connection.
Task<> relay_until_either_ends(Duplex& from, Duplex& to) {
  std::string buffer(64 * KiB, '\0');
  for (;;) {
    const Result<size_t> count = co_await from.read(buffer);
    if (count.value_or(0) == 0) break;
    const Result<> written = co_await to.write(std::string_view(buffer.data(), *count));
    if (!written) break;
  }
  from.close();
  to.close();
}

Task<> serve_viewer(Desktops& desktops, std::string id, Fd connection) {
  const Executor executor = co_await boost::asio::this_coro::executor;
  const auto viewer = Socket::adopt(executor, std::move(connection));
  const auto server = co_await desktops.connect_viewer(me, id);
  if (!viewer || !server) co_return report((viewer ? server.error() : viewer.error()).message);
  co_await http::together(relay_until_either_ends(**viewer, **server),
                          relay_until_either_ends(**server, **viewer));
}

Task<Result<>> serve_viewers(Desktops& desktops, std::string id,
                             std::shared_ptr<http::Listener> listener) {
  // What is wrong shows now, and not in a viewer.
  DSEC_CO_TRY(co_await desktops.read_console(me, id, 0, 0));
  const std::string& url = listener->url();
  DSEC_CO_TRY(print_line(url.starts_with("http") ? "vnc" + url.substr(4) : url));
  const Executor executor = co_await boost::asio::this_coro::executor;
  const std::function<void(Fd)> serve = [&](Fd connection) {
    detach(executor, serve_viewer(desktops, id, std::move(connection)));
  };
  co_await http::Listener::accept(listener, serve);
  co_return Result<>();
}

}  // namespace

Result<int> run_vnc(const VncOptions& options) {
  DSEC_ASSIGN(const auto signals, SignalGuard::start());
  DSEC_ASSIGN(Client client, connect());
  DSEC_ASSIGN(const std::string id, find_sandbox(client, options.sandbox));
  umask(077);  // for a Unix socket
  DSEC_ASSIGN(const auto listener, http::Listener::bind(options.listen));
  const auto stop_on_exit = signals->before_exit([&] { listener->stop(); });
  DSEC_TRY(block_on(serve_viewers(client.desktops(), id, listener)));
  return 0;
}

}  // namespace dsec::cli
