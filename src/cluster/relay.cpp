#include "cluster/relay.h"

#include <array>

#include "http/errors.h"
#include "http/proxy.h"
#include "http/together.h"

namespace dsec::cluster {
namespace {

// A body up to this size goes in one write with its head.
constexpr size_t most_held_bytes = 64 * KiB;
// Watching a connection makes the reply its last, which a short wait is spared.
constexpr double unwatched_seconds = 1;

constexpr auto request_headers = std::to_array<std::string_view>({"Authorization", "TE"});
constexpr auto reply_headers =
    std::to_array<std::string_view>({"Content-Type", "Trailer", "WWW-Authenticate", "Allow"});

http::Headers only(std::span<const std::string_view> names, const http::Headers& headers) {
  http::Headers kept;
  for (const std::string_view name : names) {
    if (const auto value = http::find_header(headers, name))
      kept.push_back({std::string(name), std::string(*value)});
  }
  return kept;
}

bool is_small(std::optional<uint64_t> size) { return size && *size <= most_held_bytes; }

// Tells the client's failure to send from the node's to take.
class Upload final : public ByteSource {
 public:
  explicit Upload(http::Exchange& exchange) : exchange_(exchange) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    Result<size_t> count = co_await exchange_.read(buffer);
    has_failed_ = !count;
    co_return count;
  }
  bool has_failed() const { return has_failed_; }

 private:
  http::Exchange& exchange_;
  bool has_failed_ = false;
};

Task<Result<>> pass_reply(http::Exchange& exchange, Peer& node, http::ClientCall& call,
                          http::Response head) {
  head.headers = only(reply_headers, head.headers);
  if (head.status == 204 || is_small(call.stated_body_size())) {
    Result<std::string> body = co_await call.read_body(most_held_bytes);
    if (!body) co_return node.lost(body.error());
    head.body = std::move(*body);
    co_await exchange.reply(head);
    co_return Result<>();
  }
  exchange.begin_reply(head, call.stated_body_size());
  const Result<> sent = co_await exchange.finish_reply_with(call);
  if (sent) co_return sent;
  const bool is_the_nodes_word = call.has_error_trailer();
  if (!exchange.has_replied()) co_return is_the_nodes_word ? sent : node.lost(sent.error());
  // Otherwise the connection just ends, as the node's did.
  if (is_the_nodes_word) {
    const http::Header trailer = http::error_trailer(sent.error());
    co_await exchange.break_off_reply(trailer);
  }
  co_return Result<>();
}

Task<Result<>> converse(http::Exchange& exchange, Peer& node, http::ClientCall& call,
                        std::optional<std::string_view> body) {
  Upload upload(exchange);
  Task<Result<http::Response>> sending =
      body ? call.send(*body) : call.send(upload, exchange.stated_body_size());
  Result<http::Response> head = co_await std::move(sending);
  if (!head) co_return upload.has_failed() ? Failure(head.error()) : node.lost(head.error());
  co_return co_await pass_reply(exchange, node, call, std::move(*head));
}

Task<Result<>> converse_while_wanted(http::Exchange& exchange, Peer& node, http::ClientCall& call,
                                     std::string_view body) {
  const Event ended;
  bool is_watching = false;
  auto answer = [&]() -> Task<> {
    const Result<> passed = co_await converse(exchange, node, call, body);
    ended.set();
    if (!passed) {
      const http::Response response = http::error_response(passed.error());
      co_await exchange.reply(response);
    }
    if (is_watching) co_await exchange.hang_up();
  };
  auto watch_client = [&]() -> Task<> {
    const bool was_quick = co_await ended.wait(after_seconds(unwatched_seconds));
    if (was_quick) co_return;
    is_watching = true;
    std::array<char, 256> dropped{};
    for (Result<size_t> count = 1; count.value_or(0) > 0;)
      count = co_await exchange.raw_stream().read(dropped);
    if (!ended.is_set()) call.stream().close();
  };
  co_await http::together(answer(), watch_client());
  co_return Result<>();
}

}  // namespace

Task<Result<>> relay(http::Exchange& exchange, Peer& node, const Relaying& how) {
  std::string held;
  std::optional<std::string_view> body = how.body;
  if (!body && (exchange.body_done() || is_small(exchange.stated_body_size()))) {
    if (!exchange.body_done()) {
      DSEC_CO_ASSIGN(
          held, co_await http::read_whole(exchange, exchange.stated_body_size(), most_held_bytes));
    }
    body = held;
  }
  const http::Request& original = exchange.request();
  http::Request request = {original.method, how.target.value_or(original.target),
                           only(request_headers, original.headers)};
  request.headers.push_back({std::string(http::request_id_header), exchange.id()});
  DSEC_CO_ASSIGN(const auto call, co_await node.open(std::move(request)));
  if (how.watches_client && body)
    co_return co_await converse_while_wanted(exchange, node, *call, *body);
  co_return co_await converse(exchange, node, *call, body);
}

Task<Result<>> tunnel(http::Exchange& exchange, Peer& node) {
  DSEC_CO_ASSIGN(const auto call, co_await node.open(exchange.request()));
  const http::Explain explain = [&](const Error& error) { return node.lost(error).error(); };
  co_await http::proxy(exchange, call->request(), call->stream(), "", explain);
  co_return Result<>();
}

}  // namespace dsec::cluster
