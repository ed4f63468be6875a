#include "http/client.h"

#include <algorithm>
#include <boost/asio/this_coro.hpp>

#include "base/text.h"
#include "http/dial.h"
#include "http/errors.h"
#include "http/tls.h"
#include "http/together.h"

namespace dsec::http {
namespace {

constexpr double connect_seconds = 30;

Task<Result<std::unique_ptr<Duplex>>> open_stream(const Address& address, const Tls* tls) {
  DSEC_CO_ASSIGN(Fd connected, co_await dial(address, connect_seconds));
  const Executor executor = co_await boost::asio::this_coro::executor;
  DSEC_CO_ASSIGN(std::unique_ptr<Socket> socket, Socket::adopt(executor, std::move(connected)));
  if (!address.uses_tls) co_return socket;
  if (tls == nullptr) co_return invalid_request("this client has no settings for TLS");
  co_return co_await tls->connect(std::move(socket), address.host, after_seconds(connect_seconds));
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
                                                              Request request, const Tls* tls) {
  DSEC_CO_ASSIGN(const Address address, parse_url(url));
  DSEC_CO_TRY(check_headers(request.headers));
  request.headers.push_back({"Host", authority_of(address)});
  Result<std::unique_ptr<Duplex>> socket = co_await open_stream(address, tls);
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

bool ClientCall::rest() {
  if (is_taken_over_ || !has_sent_all_ || !has_reply_ || !reader_.body_done() ||
      !reader_.allows_keep_alive() || !reader_.error_trailer().empty())
    return false;
  has_sent_all_ = has_reply_ = false;
  return reader_.rest();
}

Task<Result<Response>> ClientCall::read_head() {
  Result<Response> head = blaming_server(co_await reader_.read_response(request_.method));
  has_reply_ = head.has_value();
  co_return head;
}

Task<Result<Response>> ClientCall::send(std::string_view body) {
  writer_.begin(request_, {.size = body.size()});
  // A server that stopped reading may have said why.
  const Result<> sent = co_await writer_.send(body);
  has_sent_all_ = sent.has_value();
  co_return co_await read_head();
}

Task<Result<Response>> ClientCall::send(ByteSource& body, std::optional<uint64_t> size) {
  bool answered = false;
  Result<> source_status;
  Result<Response> response;
  auto upload = [&]() -> Task<> {
    UntilAnswered source(body, answered);
    writer_.begin(request_, {.size = size, .chunked = !size});
    Result<> sent = co_await writer_.send_all(source);
    has_sent_all_ = sent.has_value();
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
