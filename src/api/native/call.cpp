#include "api/native/call.h"

namespace dsec::api {

Task<Result<std::string>> Call::read_json_text() {
  return http::read_whole(exchange, exchange.stated_body_size(), max_json_body_bytes);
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
  exchange.begin_reply({.headers = {{"Content-Type", std::string(type)}}});
  co_return co_await exchange.finish_reply_with(*body);
}

Task<Result<>> Call::reply_done(Result<> result) {
  DSEC_CO_TRY(std::move(result));
  const http::Response no_content = {.status = 204};
  co_await exchange.reply(no_content);
  co_return Result<>();
}

}  // namespace dsec::api
