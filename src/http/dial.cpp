#include "http/dial.h"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "async/worker_pool.h"
#include "base/defer.h"

namespace dsec::http {
namespace {

namespace asio = boost::asio;

Task<Result<>> wait_until_connected(const Fd& socket, double seconds) {
  const Executor executor = co_await asio::this_coro::executor;
  const auto watched = std::make_shared<asio::posix::stream_descriptor>(executor, socket.get());
  const Defer keep_open([&] { watched->release(); });
  asio::steady_timer timer(executor, after_seconds(seconds));
  timer.async_wait([weak = std::weak_ptr(watched)](const boost::system::error_code& /*ended*/) {
    if (const auto waiting = weak.lock()) waiting->cancel();
  });
  boost::system::error_code cancelled;
  co_await watched->async_wait(asio::posix::descriptor_base::wait_write,
                               asio::redirect_error(asio::use_awaitable, cancelled));
  int error = ETIMEDOUT;
  socklen_t size = sizeof error;
  if (!cancelled && getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) != 0) {
    error = errno;
  }
  if (error != 0) co_return system_failure("connect", error);
  co_return Result<>();
}

Task<Result<Fd>> connect_to(const SocketAddress& address, double seconds) {
  DSEC_CO_ASSIGN(Fd socket, open_socket(address));
  if (connect(socket.get(), address.get(), address.size) == 0) co_return socket;
  if (errno != EINPROGRESS) co_return system_failure("connect", errno);
  DSEC_CO_TRY(co_await wait_until_connected(socket, seconds));
  co_return socket;
}

Task<Result<std::vector<SocketAddress>>> resolve_off_loop(const Address& address) {
  if (!needs_lookup(address)) co_return resolve(address);
  WorkerPool thread(1);
  auto look_up = [&] { return resolve(address); };
  co_return co_await thread.run(look_up);
}

}  // namespace

Task<Result<Fd>> dial(const Address& address, double seconds) {
  DSEC_CO_ASSIGN(const std::vector<SocketAddress> choices, co_await resolve_off_loop(address));
  Result<Fd> socket;
  for (const SocketAddress& choice : choices) {
    socket = co_await connect_to(choice, seconds);
    if (socket) break;
  }
  co_return socket;
}

}  // namespace dsec::http
