#include "api/native/routes.h"
#include "http/errors.h"
#include "service/protocol.h"

namespace dsec::api {
namespace {

// The import goes on whether or not the client is there to read.
Task<> send_line(http::Exchange& exchange, std::string line) {
  line += '\n';
  best_effort(co_await exchange.send(line));
}

Task<Result<>> import_image(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ImportRequest>());
  call.exchange.begin_reply({.headers = {{"Content-Type", "application/x-ndjson"}}});
  const Images::OnProgress report = [&](const ImportProgress& progress) {
    return send_line(call.exchange, json::dump(protocol::ProgressMessage{progress}));
  };
  const Result<ImageInfo> image =
      co_await call.services.images.import(call.caller, request, report);
  std::string last;
  if (image) {
    last = json::dump(protocol::ImageMessage{*image});
  } else {
    last = json::dump(http::ErrorBody{image.error()});
  }
  co_await send_line(call.exchange, std::move(last));
  co_return co_await call.exchange.finish_reply();
}

Task<Result<>> list(Call& call) {
  auto found = co_await call.services.images.list(call.caller);
  co_return co_await call.reply_items(std::move(found));
}

Task<Result<>> inspect(Call& call) {
  auto found = co_await call.services.images.inspect(call.caller, call.arguments.at(0));
  co_return co_await call.reply_json(std::move(found));
}

Task<Result<>> remove(Call& call) {
  auto done = co_await call.services.images.remove(call.caller, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(done));
}

}  // namespace

std::vector<Route> image_routes() {
  return {
      {"POST", "/v1/images", import_image},
      {"GET", "/v1/images", list},
      {"GET", "/v1/images/{name}", inspect},
      {"DELETE", "/v1/images/{name}", remove},
  };
}

}  // namespace dsec::api
