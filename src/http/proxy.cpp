#include "http/proxy.h"

#include <array>
#include <boost/beast/core/string.hpp>
#include <set>

#include "async/event.h"
#include "base/text.h"
#include "http/errors.h"
#include "http/exchange.h"
#include "http/together.h"

namespace dsec::http {
namespace {

constexpr size_t tunnel_piece_bytes = 64 * KiB;

// These speak of one connection, or of the framing, which is made anew.
constexpr auto own_headers = std::to_array<std::string_view>(
    {"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "TE", "Trailer",
     "Transfer-Encoding", "Content-Length", "Upgrade", "Expect"});

Headers passed_on(const Headers& headers, bool upgrades) {
  std::set<std::string_view, boost::beast::iless> dropped(own_headers.begin(), own_headers.end());
  for (const Header& header : headers) {
    if (!equal_ignoring_case(header.name, "Connection")) continue;
    for (const std::string_view name : split(header.value, ',')) dropped.insert(trim(name));
  }
  if (upgrades) dropped.erase("Upgrade");
  Headers kept;
  for (const Header& header : headers) {
    if (!dropped.contains(header.name)) kept.push_back(header);
  }
  if (upgrades) kept.push_back({"Connection", "upgrade"});
  return kept;
}

void move_redirects_under(std::string_view prefix, Headers& headers) {
  for (Header& header : headers) {
    const std::string& path = header.value;
    if (equal_ignoring_case(header.name, "Location") && path.starts_with('/') &&
        !path.starts_with("//") && !path.starts_with(prefix)) {
      header.value.insert(0, prefix);
    }
  }
}

class Relay {
 public:
  Relay(Exchange& exchange, Request request, Duplex& server, std::string_view path_prefix,
        Explain explain)
      : exchange_(exchange),
        client_(exchange.raw_stream()),
        server_(server),
        from_server_(server),
        request_(std::move(request)),
        path_prefix_(path_prefix),
        explain_(std::move(explain)),
        asks_upgrade_(header_lists(request_.headers, "Connection", "upgrade") &&
                      find_header(request_.headers, "Upgrade")) {}

  Task<> client_to_server() {
    request_.headers = passed_on(request_.headers, asks_upgrade_);
    if (!asks_upgrade_) request_.headers.push_back({"Connection", "close"});
    if (!find_header(request_.headers, "Host")) request_.headers.push_back({"Host", "localhost"});
    const std::optional<uint64_t> size = exchange_.stated_body_size();
    MessageWriter writer(server_);
    writer.begin(request_, {.size = size, .chunked = !size && !exchange_.body_done()});
    const Result<> sent = co_await writer.send_all(exchange_);
    // A server that stopped reading may still answer.
    if (sent || writer.stream_failed()) {
      co_await follow_client();
    } else {
      server_.close();
    }
  }

  Task<> server_to_client() {
    Result<Response> response = co_await from_server_.read_response(request_.method);
    if (response && response->status == 101 && !asks_upgrade_) {
      response = invalid_request("it switched protocols unasked");
    }
    tunnels_ = response && response->status == 101;
    answered_.set();
    if (response) {
      co_await relay(*response);
    } else {
      co_await report(response.error());
    }
    if (tunnels_) co_return co_await tunnel_to_client();
    server_.close();
    co_await exchange_.hang_up();
  }

 private:
  // Reading on is how a client's going away is noticed while the server is silent.
  Task<> follow_client() {
    const auto buffer = std::make_unique_for_overwrite<char[]>(tunnel_piece_bytes);
    const std::span<char> room(buffer.get(), tunnel_piece_bytes);
    for (;;) {
      const Result<size_t> count = co_await client_.read(room);
      if (!count || (*count == 0 && !tunnels_)) co_return server_.close();
      if (*count == 0) co_return best_effort(co_await server_.finish_writing());
      if (asks_upgrade_) co_await answered_.wait();
      if (!tunnels_) continue;
      const Result<> written = co_await server_.write(std::string_view(room.data(), *count));
      if (!written) co_return;
    }
  }

  Task<> relay(Response& response) {
    response.headers = passed_on(response.headers, tunnels_);
    move_redirects_under(path_prefix_, response.headers);
    exchange_.begin_reply(response, from_server_.stated_body_size());
    // The head goes at once: the first event of a stream may be long in coming.
    const Result<> began = co_await exchange_.send("");
    if (began) best_effort(co_await exchange_.finish_reply_with(from_server_));
  }

  Task<> report(const Error& error) {
    const Failure failure = caused_by(
        Cause::sandbox, platform_fault("the port gave no valid HTTP answer: " + error.message));
    Response response = error_response(explain_ ? explain_(error) : failure.error());
    response.status = 502;
    co_await exchange_.reply(response);
  }

  Task<> tunnel_to_client() {
    const auto buffer = std::make_unique_for_overwrite<char[]>(tunnel_piece_bytes);
    const std::span<char> room(buffer.get(), tunnel_piece_bytes);
    for (;;) {
      const Result<size_t> count = co_await from_server_.read_raw(room);
      if (!count) break;
      if (*count == 0) co_return best_effort(co_await client_.finish_writing());
      const Result<> written = co_await client_.write(std::string_view(room.data(), *count));
      if (!written) break;
    }
    server_.close();
    client_.close();
  }

  Exchange& exchange_;
  Duplex& client_;
  Duplex& server_;
  MessageReader from_server_;
  Request request_;
  std::string_view path_prefix_;
  Explain explain_;
  bool asks_upgrade_;
  bool tunnels_ = false;
  Event answered_;
};

}  // namespace

Task<> proxy(Exchange& exchange, Request request, Duplex& server, std::string_view path_prefix,
             Explain explain) {
  co_await exchange.invite_body();
  Relay relay(exchange, std::move(request), server, path_prefix, std::move(explain));
  co_await together(relay.client_to_server(), relay.server_to_client());
}

}  // namespace dsec::http
