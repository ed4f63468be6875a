#include "api/native/call.h"

#include "api/native/held_body.h"
#include "api/native/json_source.h"
#include "base/text.h"
#include "http/errors.h"

namespace dsec::api {
namespace {

Task<Result<std::string>> read_held(Call& call, ByteSource& body) {
  const std::optional<uint64_t> size = call.exchange.stated_body_size();
  HeldBody held(call, body, size);
  co_return co_await http::read_whole(held, size, max_json_body_bytes);
}

Task<Result<std::string>> read_counted(Call& call) {
  JsonSource body(call.exchange);
  co_return co_await read_held(call, body);
}

}  // namespace

Task<> reply_with_error(http::Exchange& exchange, const Error& error,
                        std::span<const LogField> context) {
  if (exchange.has_replied()) co_return;
  // The watcher speaks of a node's outage once, and not for each call.
  if (error.code == ErrorCode::platform_fault && error.cause == Cause::platform &&
      !http::is_outage(error)) {
    std::vector<LogField> fields(context.begin(), context.end());
    fields.push_back({"request_id", exchange.id()});
    log_record(LogLevel::warning,
               concat("a ", exchange.request().method, " call failed: ", quote(error.message)),
               fields);
  }
  const http::Response response = http::error_response(error);
  co_await exchange.reply(response);
}

Task<Result<std::string>> Call::read_json_text() {
  const std::optional<uint64_t> size = exchange.stated_body_size();
  return size && !json::ValueCounter::could_fail(*size) ? read_text() : read_counted(*this);
}

Task<Result<std::string>> Call::read_text() {
  const std::optional<uint64_t> size = exchange.stated_body_size();
  if (size && *size <= HeldBody::free_bytes) return http::read_whole(exchange, size, *size);
  return read_held(*this, exchange);
}

Task<Result<>> Call::reply_text(std::string_view type, Result<std::string> text, int status) {
  http::Response response = {.status = status, .headers = {{"Content-Type", std::string(type)}}};
  DSEC_CO_ASSIGN(response.body, std::move(text));
  co_await exchange.reply(response);
  co_return Result<>();
}

Task<Result<>> Call::reply_stream(std::string_view type,
                                  Result<std::unique_ptr<ByteSource>> source) {
  DSEC_CO_ASSIGN(const std::unique_ptr<ByteSource> body, std::move(source));
  const bool takes_trailers = http::header_lists(exchange.request().headers, "TE", "trailers");
  http::Response head = {.headers = {{"Content-Type", std::string(type)}}};
  if (takes_trailers) head.headers.push_back({"Trailer", std::string(http::error_trailer_name)});
  exchange.begin_reply(head);
  Result<> sent = co_await exchange.finish_reply_with(*body);
  // Any other client would take the last chunk for success.
  if (!sent && takes_trailers && exchange.has_replied()) {
    const http::Header trailer = http::error_trailer(sent.error());
    co_await exchange.break_off_reply(trailer);
  }
  co_return sent;
}

Task<Result<>> Call::reply_done(Result<> result) {
  DSEC_CO_TRY(std::move(result));
  const http::Response no_content = {.status = 204};
  co_await exchange.reply(no_content);
  co_return Result<>();
}

}  // namespace dsec::api
