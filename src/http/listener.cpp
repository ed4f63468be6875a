#include "http/listener.h"

#include <netdb.h>
#include <sys/stat.h>

#include <array>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <filesystem>

#include "async/event.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "http/address.h"

namespace dsec::http {
namespace {

namespace asio = boost::asio;

constexpr int backlog = 65535;  // the kernel lowers it to net.core.somaxconn
constexpr double retry_seconds = 0.05;
constexpr double seconds_between_warnings = 10;

// Leaves anything else at the path for bind to refuse.
Result<> remove_stale_socket(const std::string& path, const SocketAddress& address) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return {};
  DSEC_ASSIGN(const Fd probe, open_socket(address));
  const auto connected = DSEC_SYS("connect", connect(probe.get(), address.get(), address.size));
  if (failed_with(connected, ECONNREFUSED)) DSEC_TRY(DSEC_SYS("unlink", unlink(path.c_str())));
  return {};
}

Result<std::string> tcp_url_of(const Fd& socket) {
  SocketAddress bound;
  DSEC_TRY(DSEC_SYS("getsockname", getsockname(socket.get(), bound.get(), &bound.size)));
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  const int error = getnameinfo(bound.get(), bound.size, host.data(), host.size(), port.data(),
                                port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  if (error != 0) return platform_fault(concat("getnameinfo: ", gai_strerror(error)));
  Address address = {.host = host.data(), .port = parse_number<uint16_t>(port.data()).value_or(0)};
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";
  return "http://" + authority_of(address);
}

Result<std::shared_ptr<Listener>> listen_on(const Address& address) {
  DSEC_ASSIGN(const std::vector<SocketAddress> resolved, resolve(address));
  const SocketAddress& local = resolved.front();
  DSEC_ASSIGN(Fd socket, open_socket(local));
  const bool is_unix = !address.unix_path.empty();
  if (is_unix) DSEC_TRY(remove_stale_socket(address.unix_path, local));
  DSEC_TRY(DSEC_SYS("bind", ::bind(socket.get(), local.get(), local.size)));
  DSEC_TRY(DSEC_SYS("listen", listen(socket.get(), backlog)));
  if (is_unix) {
    const std::string path = std::filesystem::absolute(address.unix_path);
    return std::make_shared<Listener>(std::move(socket), "unix:" + path, path);
  }
  DSEC_ASSIGN(std::string url, tcp_url_of(socket));
  return std::make_shared<Listener>(std::move(socket), std::move(url), "");
}

}  // namespace

Result<std::shared_ptr<Listener>> Listener::bind(const std::string& address) {
  DSEC_ASSIGN(const Address parsed, parse_address(address));
  auto listener = listen_on(parsed);
  if (!listener) return with_context(std::move(listener.error()), "listen on " + quote(address));
  return listener;
}

Listener::Listener(Fd socket, std::string url, std::string unix_path)
    : socket_(std::move(socket)), url_(std::move(url)), unix_path_(std::move(unix_path)) {}

void Listener::stop() {
  if (stopped_.exchange(true)) return;
  // While the socket still answers, no other server can have taken its path.
  if (!unix_path_.empty()) unlink(unix_path_.c_str());
  shutdown(socket_.get(), SHUT_RDWR);  // wakes `accept`
}

Task<> Listener::accept(std::shared_ptr<Listener> listener, std::function<void(Fd)> on_connection) {
  // Asio's own acceptor cannot make its sockets close-on-exec.
  const int socket = listener->socket_.get();
  const Executor executor = co_await asio::this_coro::executor;
  asio::posix::stream_descriptor watched(executor, socket);
  const Defer keep_open([&] { watched.release(); });
  Deadline next_warning = Clock::now();
  while (!listener->stopped_) {
    Fd connection(accept4(socket, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    const int error = errno;
    if (connection.is_open()) {
      on_connection(std::move(connection));
    } else if (error == EAGAIN) {
      boost::system::error_code ignored;
      co_await watched.async_wait(asio::posix::descriptor_base::wait_read,
                                  asio::redirect_error(asio::use_awaitable, ignored));
    } else if (error != ECONNABORTED && error != EINTR && !listener->stopped_) {
      // Out of descriptors or memory. Clients wait in the backlog meanwhile.
      if (Clock::now() >= next_warning) {
        log_warning(system_failure("accept on " + listener->url_, error).error().message);
        next_warning = after_seconds(seconds_between_warnings);
      }
      co_await sleep_until(after_seconds(retry_seconds));
    }
  }
}

}  // namespace dsec::http
