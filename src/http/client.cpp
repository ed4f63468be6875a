#include "http/client.h"

#include <algorithm>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "async/worker_pool.h"
#include "base/defer.h"
#include "base/syscall.h"
#include "base/text.h"
#include "http/address.h"
#include "http/errors.h"
#include "http/together.h"

namespace dsec::http {
namespace {

namespace asio = boost::asio;

constexpr double connect_seconds = 30;

Task<Result<>> wait_until_connected(const Fd& socket) {
  const Executor executor = co_await asio::this_coro::executor;
  const auto watched = std::make_shared<asio::posix::stream_descriptor>(executor, socket.get());
  const Defer keep_open([&] { watched->release(); });
  asio::steady_timer timer(executor, after_seconds(connect_seconds));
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

Task<Result<Fd>> connect_to(const SocketAddress& address) {
  DSEC_CO_ASSIGN(Fd socket, open_socket(address));
  if (connect(socket.get(), address.get(), address.size) == 0) co_return socket;
  if (errno != EINPROGRESS) co_return system_failure("connect", errno);
  DSEC_CO_TRY(co_await wait_until_connected(socket));
  co_return socket;
}

Task<Result<std::vector<SocketAddress>>> resolve_off_loop(const Address& address) {
  if (!needs_lookup(address)) co_return resolve(address);
  WorkerPool thread(1);
  auto look_up = [&] { return resolve(address); };
  co_return co_await thread.run(look_up);
}

Task<Result<std::unique_ptr<Socket>>> dial(const Address& address) {
  DSEC_CO_ASSIGN(const std::vector<SocketAddress> choices, co_await resolve_off_loop(address));
  Result<Fd> socket;
  for (const SocketAddress& choice : choices) {
    socket = co_await connect_to(choice);
    if (socket) break;
  }
  if (!socket) co_return Failure(std::move(socket.error()));
  const Executor executor = co_await asio::this_coro::executor;
  co_return Socket::adopt(executor, std::move(*socket));
}

Result<> check_headers(const Headers& headers) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7F; };
  for (const Header& header : headers) {
    if (std::ranges::any_of(header.value, is_control)) {
      return invalid_request(concat("the ", header.name, " header contains a control character"));
    }
  }
  return {};
}

// The reader blames the sender for a bad message, and here that is the server.
template <class T>
Result<T> blaming_server(Result<T> result) {
  if (result) return result;
  return platform_fault("read the server's reply: " + result.error().message);
}

class UntilAnswered final : public ByteSource {
 public:
  UntilAnswered(ByteSource& source, const bool& answered) : source_(source), answered_(answered) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    if (answered_) co_return platform_fault("the server answered early");
    co_return co_await source_.read(buffer);
  }

 private:
  ByteSource& source_;
  const bool& answered_;
};

}  // namespace

Task<Result<std::unique_ptr<ClientCall>>> ClientCall::connect(const std::string& url,
                                                              Request request) {
  DSEC_CO_ASSIGN(const Address address, parse_url(url));
  DSEC_CO_TRY(check_headers(request.headers));
  request.headers.push_back({"Host", authority_of(address)});
  Result<std::unique_ptr<Socket>> socket = co_await dial(address);
  if (!socket) {
    socket.error().retryable = true;
    co_return with_context(std::move(socket.error()), "cannot reach the server at " + url);
  }
  co_return std::make_unique<ClientCall>(std::move(*socket), std::move(request));
}

ClientCall::ClientCall(std::unique_ptr<Duplex> stream, Request request)
    : stream_(std::move(stream)),
      request_(std::move(request)),
      reader_(*stream_),
      writer_(*stream_) {}

Task<Result<Response>> ClientCall::read_head() {
  co_return blaming_server(co_await reader_.read_response(request_.method));
}

Task<Result<Response>> ClientCall::send(std::string_view body) {
  writer_.begin(request_, {.size = body.size()});
  // A server that stopped reading may have said why.
  best_effort(co_await writer_.send(body));
  co_return co_await read_head();
}

Task<Result<Response>> ClientCall::send(ByteSource& body) {
  bool answered = false;
  Result<> source_status;
  Result<Response> response;
  auto upload = [&]() -> Task<> {
    UntilAnswered source(body, answered);
    writer_.begin(request_, {.chunked = true});
    Result<> sent = co_await writer_.send_all(source);
    if (sent || answered || writer_.stream_failed()) co_return;
    source_status = std::move(sent);
    stream_->close();
  };
  auto listen = [&]() -> Task<> {
    response = co_await read_head();
    answered = true;
    if (!response) stream_->close();
  };
  co_await together(listen(), upload());
  DSEC_CO_TRY(source_status);
  co_return response;
}

Task<Result<size_t>> ClientCall::read(std::span<char> buffer) {
  DSEC_CO_ASSIGN(const size_t count, blaming_server(co_await reader_.read(buffer)));
  if (count > 0 || reader_.error_trailer().empty()) co_return count;
  co_return failure_from({.body = reader_.error_trailer()});
}

Task<Result<std::string>> ClientCall::read_body(size_t limit) {
  co_return blaming_server(co_await read_whole(reader_, reader_.stated_body_size(), limit));
}

}  // namespace dsec::http
