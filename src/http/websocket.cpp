#include "http/websocket.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <functional>

#include "async/event.h"
#include "base/text.h"
#include "http/client.h"
#include "http/errors.h"
#include "http/exchange.h"

namespace dsec::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using Code = boost::system::error_code;

constexpr double ping_seconds = 5;
constexpr size_t handshake_key_bytes = 24;

// A Duplex as the one stream type that Beast is compiled for.
class BeastStream {
 public:
  using executor_type = Executor;

  BeastStream(Executor executor, Duplex& duplex)
      : executor_(std::move(executor)), duplex_(duplex) {}

  Executor get_executor() const { return executor_; }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    std::span<char> room;
    for (const asio::mutable_buffer part : beast::buffers_range_ref(buffers)) {
      if (room.empty()) room = {static_cast<char*>(part.data()), part.size()};
    }
    start(read(duplex_, room), std::forward<Handler>(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    std::string bytes(asio::buffer_size(buffers), '\0');
    asio::buffer_copy(asio::buffer(bytes), buffers);
    start(write(duplex_, std::move(bytes)), std::forward<Handler>(handler));
  }

  // Beast finds these two by argument-dependent lookup.
  template <class Handler>
  friend void async_teardown(beast::role_type /*role*/, BeastStream& stream, Handler&& handler) {
    stream.duplex_.close();
    asio::post(stream.executor_, beast::bind_front_handler(std::forward<Handler>(handler), Code()));
  }
  friend void beast_close_socket(BeastStream& stream) { stream.duplex_.close(); }

 private:
  using Transfer = std::pair<Code, size_t>;

  static Transfer failed(const Error& error) {
    const int number = error.system_errno != 0 ? error.system_errno : EIO;
    return {Code(number, boost::system::system_category()), 0};
  }

  static Task<Transfer> read(Duplex& duplex, std::span<char> room) {
    if (room.empty()) co_return Transfer();
    const Result<size_t> count = co_await duplex.read(room);
    if (!count) co_return failed(count.error());
    co_return Transfer(*count == 0 ? asio::error::eof : Code(), *count);
  }

  static Task<Transfer> write(Duplex& duplex, std::string bytes) {
    const Result<> written = co_await duplex.write(bytes);
    co_return written ? Transfer(Code(), bytes.size()) : failed(written.error());
  }

  void start(Task<Transfer> task, std::move_only_function<void(Code, size_t)> done) {
    asio::co_spawn(executor_, std::move(task),
                   [done = std::move(done)](const std::exception_ptr& thrown, Transfer is) mutable {
                     done(thrown ? asio::error::no_memory : is.first, is.second);
                   });
  }

  Executor executor_;
  Duplex& duplex_;
};

class BeastWebSocket final : public WebSocket {
 public:
  BeastWebSocket(const Executor& executor, Duplex& duplex, std::unique_ptr<ClientCall> owner)
      : owner_(std::move(owner)), duplex_(duplex), socket_(executor, duplex) {
    socket_.read_message_max(max_message_bytes);
    socket_.auto_fragment(false);
    socket_.write_buffer_bytes(64 * KiB);  // a client masks this much at a time
  }

  Task<Result<>> answer(const Request& request) {
    beast::http::request<beast::http::empty_body> upgrade(beast::http::verb::get, "/", 11);
    upgrade.set("Host", "dsec");
    upgrade.set("Connection", "upgrade");
    upgrade.set("Upgrade", "websocket");
    upgrade.set("Sec-WebSocket-Version", "13");
    upgrade.set("Sec-WebSocket-Key", find_header(request.headers, "Sec-WebSocket-Key").value());
    const bool offers_ours = header_lists(request.headers, protocols_header, "dsec");
    socket_.set_option(beast::websocket::stream_base::decorator(
        [offers_ours](beast::websocket::response_type& response) {
          response.set("Server", "dsec");
          if (offers_ours) response.set(protocols_header, "dsec");
        }));
    Code error;
    co_await socket_.async_accept(upgrade, asio::redirect_error(asio::use_awaitable, error));
    co_return checked(error);
  }

  Task<Result<>> ask(const Request& request) {
    socket_.set_option(
        beast::websocket::stream_base::decorator([&](beast::websocket::request_type& upgrade) {
          for (const Header& header : request.headers) upgrade.set(header.name, header.value);
        }));
    beast::websocket::response_type response;
    Code error;
    co_await socket_.async_handshake(response, "", request.target,
                                     asio::redirect_error(asio::use_awaitable, error));
    if (error != beast::websocket::error::upgrade_declined) co_return checked(error);
    const Response refusal = {.status = static_cast<int>(response.result_int()),
                              .body = std::move(response.body())};
    co_return failure_from(refusal);
  }

  Task<Result<Message>> receive() override {
    Message message;
    auto buffer = asio::dynamic_buffer(message.data);
    Code error;
    receiving_ = true;
    co_await socket_.async_read(buffer, asio::redirect_error(asio::use_awaitable, error));
    receiving_ = false;
    DSEC_CO_TRY(checked(error));
    message.kind = socket_.got_text() ? Kind::text : Kind::binary;
    co_return message;
  }

  Task<Result<>> send(Kind kind, std::string_view data) override {
    socket_.text(kind == Kind::text);
    Code error;
    co_await socket_.async_write(asio::buffer(data),
                                 asio::redirect_error(asio::use_awaitable, error));
    co_return checked(error);
  }

  Task<> wait_until_ended() override {
    const beast::websocket::ping_data nothing;
    for (;;) {
      const bool ended = co_await ended_.wait(after_seconds(ping_seconds));
      if (ended) co_return;
      if (receiving_ || closing_) continue;
      Code error;
      co_await socket_.async_ping(nothing, asio::redirect_error(asio::use_awaitable, error));
      best_effort(checked(error));
    }
  }

  Task<> close() override {
    if (ended_.is_set() || std::exchange(closing_, true)) co_return;
    const beast::websocket::close_reason normal(beast::websocket::close_code::normal);
    Code ignored;
    co_await socket_.async_close(normal, asio::redirect_error(asio::use_awaitable, ignored));
    abort();
  }

  void abort() override {
    duplex_.close();
    ended_.set();
  }

 private:
  Result<> checked(const Code& error) {
    if (!error) return {};
    if (!closing_) abort();
    return platform_fault(concat("the WebSocket ended early: ", error.message()));
  }

  std::unique_ptr<ClientCall> owner_;  // of `duplex_`, on the client's side
  Duplex& duplex_;
  beast::websocket::stream<BeastStream, /*deflateSupported=*/false> socket_;
  Event ended_;
  bool receiving_ = false;
  bool closing_ = false;
};

}  // namespace

Result<> WebSocket::check_handshake(const Exchange& exchange) {
  const Headers& headers = exchange.request().headers;
  if (exchange.request().method != "GET" || !exchange.body_done() ||
      !header_lists(headers, "Connection", "upgrade") ||
      !header_lists(headers, "Upgrade", "websocket")) {
    return invalid_request("this route needs a WebSocket upgrade");
  }
  if (find_header(headers, "Sec-WebSocket-Version") != "13") {
    return invalid_request("Sec-WebSocket-Version must be 13");
  }
  if (find_header(headers, "Sec-WebSocket-Key").value_or("").size() != handshake_key_bytes) {
    return invalid_request("Sec-WebSocket-Key must be 16 bytes in base64");
  }
  return {};
}

Task<Result<std::unique_ptr<WebSocket>>> WebSocket::accept(Exchange& exchange) {
  DSEC_CO_TRY(check_handshake(exchange));
  const Executor executor = co_await asio::this_coro::executor;
  auto socket = std::make_unique<BeastWebSocket>(executor, exchange.take_over(), nullptr);
  DSEC_CO_TRY(co_await socket->answer(exchange.request()));
  co_return std::move(socket);
}

Task<Result<std::unique_ptr<WebSocket>>> WebSocket::open(std::unique_ptr<ClientCall> call) {
  const Executor executor = co_await asio::this_coro::executor;
  ClientCall& opened = *call;
  auto socket = std::make_unique<BeastWebSocket>(executor, opened.stream(), std::move(call));
  DSEC_CO_TRY(co_await socket->ask(opened.request()));
  co_return std::move(socket);
}

}  // namespace dsec::http
