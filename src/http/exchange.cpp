#include "http/exchange.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <boost/asio/this_coro.hpp>

#include "base/random.h"
#include "base/text.h"
#include "http/errors.h"

namespace dsec::http {
namespace {

bool is_plain_id(std::string_view id) {
  return !id.empty() && id.size() <= 64 && std::ranges::all_of(id, [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '-' || byte == '_' || byte == '.';
  });
}

// Spares each request a system call.
std::string new_request_id() {
  thread_local const std::string prefix = random_hex(12);
  thread_local uint64_t count = 0;
  return concat(prefix, "-", ++count);
}

}  // namespace

Exchange::Exchange(TimedStream& stream, MessageReader& reader, const Timeouts& timeouts,
                   const Beneath& beneath)
    : stream_(stream),
      reader_(reader),
      timeouts_(timeouts),
      beneath_(beneath),
      writer_(stream),
      raw_(*this) {}

Task<> Exchange::serve(std::unique_ptr<Duplex> stream, const Handler& handler, Timeouts timeouts,
                       Beneath beneath) {
  const Executor executor = co_await boost::asio::this_coro::executor;
  TimedStream timed(executor, std::move(stream), timeouts.stall_seconds);
  MessageReader reader(timed);
  for (;;) {
    timed.set_read_deadline(after_seconds(timeouts.idle_seconds));
    const bool has_request = co_await reader.wait_for_message();
    if (!has_request) co_return;
    Exchange exchange(timed, reader, timeouts, beneath);
    co_await exchange.answer(handler);
    if (exchange.keep_alive_ && exchange.reply_done_) continue;
    co_await exchange.linger();
    co_return;
  }
}

Task<> Exchange::answer(const Handler& handler) {
  stream_.set_read_deadline(after_seconds(timeouts_.head_seconds));
  Result<Request> request = co_await reader_.read_request();
  if (!request) {
    Response refusal = error_response(request.error());
    if (is_too_large(request.error())) refusal.status = 431;
    co_await reply(refusal);
    co_return;
  }
  request_ = std::move(*request);
  keep_alive_ = reader_.allows_keep_alive() && !reader_.is_http_1_0();
  awaits_invitation_ = !reader_.body_done() && !reader_.is_http_1_0() &&
                       header_lists(request_.headers, "Expect", "100-continue");
  co_await handler(*this);
}

// Closing with unread input sends a reset, which can destroy the reply before the client, still
// busy sending, has read it.
Task<> Exchange::linger() {
  co_await hang_up();
  const auto dropped = std::make_unique_for_overwrite<char[]>(max_head_bytes);
  const std::span<char> room(dropped.get(), max_head_bytes);
  for (;;) {
    const Result<size_t> count = co_await raw_.read(room);
    if (count.value_or(0) == 0) co_return;
  }
}

void Exchange::add_to_request(Header header) {
  request_.headers.insert(request_.headers.begin(), std::move(header));
}

void Exchange::identify() {
  if (!id_.empty()) return;
  const std::string_view given = find_header(request_.headers, request_id_header).value_or("");
  id_ = is_plain_id(given) ? std::string(given) : new_request_id();
}

bool Exchange::client_has_gone() const {
  pollfd watched = {.fd = beneath_.socket,
                    .events = static_cast<short>(beneath_.is_unix ? 0 : POLLRDHUP)};
  return poll(&watched, 1, 0) > 0;
}

bool Exchange::client_has_unread_bytes() const {
  int count = 0;
  return beneath_.is_unix && ioctl(beneath_.socket, SIOCOUTQ, &count) == 0 && count > 0;
}

Task<> Exchange::hang_up() {
  keep_alive_ = false;
  stream_.close_by(after_seconds(timeouts_.linger_seconds));
  best_effort(co_await stream_.finish_writing());
}

Task<> Exchange::invite_body() {
  if (!std::exchange(awaits_invitation_, false) || has_replied()) co_return;
  best_effort(co_await stream_.write("HTTP/1.1 100 Continue\r\n\r\n"));
}

Task<Result<size_t>> Exchange::read(std::span<char> buffer) {
  if (awaits_invitation_) co_await invite_body();
  stream_.set_read_deadline(after_seconds(timeouts_.stall_seconds));
  Result<size_t> count = co_await reader_.read(buffer);
  if (count || count.error().code == ErrorCode::invalid_request) co_return count;
  co_return invalid_request("the connection was lost or stalled before the body's end");
}

void Exchange::begin_reply(const Response& head, std::optional<uint64_t> size) {
  // What is left of the body would be taken for the next request.
  keep_alive_ = keep_alive_ && reader_.skip_buffered_body();
  const bool forbids_size = head.status < 200 || head.status == 204;
  began_reply_ = true;
  reply_has_body_ = !forbids_size && head.status != 304 && request_.method != "HEAD";
  const Framing framing = {.size = forbids_size ? std::nullopt : size,
                           .chunked = reply_has_body_ && !size && !reader_.is_http_1_0()};
  status_ = head.status;
  Response sent = {head.status, head.headers};
  if (!id_.empty() && !find_header(head.headers, request_id_header))
    sent.headers.push_back({std::string(request_id_header), id_});
  writer_.begin(sent, framing, !keep_alive_ && head.status != 101);
}

Task<Result<>> Exchange::send(std::string_view bytes) {
  return writer_.send(reply_has_body_ ? bytes : std::string_view());
}

Task<Result<>> Exchange::finish_reply() {
  DSEC_CO_TRY(co_await writer_.finish());
  reply_done_ = !writer_.stream_failed();
  co_return Result<>();
}

Task<Result<>> Exchange::finish_reply_with(ByteSource& body) {
  if (!reply_has_body_) co_return co_await finish_reply();
  DSEC_CO_TRY(co_await writer_.send_all(body));
  reply_done_ = true;
  co_return Result<>();
}

Task<> Exchange::break_off_reply(const Header& trailer) {
  if (!writer_.stream_failed()) best_effort(co_await writer_.finish_with(trailer));
}

Task<> Exchange::reply(const Response& response) {
  begin_reply(response, response.body.size());
  const Result<> sent = co_await send(response.body);
  reply_done_ = sent.has_value();
}

Duplex& Exchange::raw_stream() {
  keep_alive_ = false;
  return raw_;
}

Duplex& Exchange::take_over() {
  taken_over_ = true;
  return raw_stream();
}

Task<Result<size_t>> Exchange::RawStream::read(std::span<char> buffer) {
  exchange_.stream_.set_read_deadline(never);
  return exchange_.reader_.read_raw(buffer);
}

Task<Result<>> Exchange::RawStream::write(std::string_view bytes) {
  return exchange_.stream_.write_patiently(bytes);
}

Task<Result<>> Exchange::RawStream::finish_writing() { return exchange_.stream_.finish_writing(); }

void Exchange::RawStream::close() { exchange_.stream_.close(); }

}  // namespace dsec::http
