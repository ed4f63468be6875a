#include "api/native/progress_reply.h"
#include "api/native/routes.h"

namespace dsec::api {
namespace {

Task<Result<>> import_image(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ImportRequest>());
  ProgressReply reply(call.exchange);
  // The import goes on whether or not the client is there to read.
  const Images::OnProgress report = [&](const ImportProgress& progress) -> Task<> {
    best_effort(co_await reply.report(progress));
  };
  const Result<ImageInfo> image =
      co_await call.services.images.import(call.caller, request, report);
  co_return co_await reply.finish(image);
}

Task<Result<>> start_batch(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ImportBatchRequest>());
  auto batch = co_await call.services.images.start_batch(call.caller, request);
  co_return co_await call.reply_json(std::move(batch), 202);
}

Task<Result<>> list_batches(Call& call) {
  auto found = co_await call.services.images.list_batches(call.caller);
  co_return co_await call.reply_items(std::move(found));
}

Task<Result<>> follow_batch(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> after, call.query.whole_number("after"));
  auto batch = co_await call.services.images.follow_batch(call.caller, call.arguments.at(0),
                                                          after.value_or(0));
  co_return co_await call.reply_json(std::move(batch));
}

Task<Result<>> cancel_batch(Call& call) {
  auto done = co_await call.services.images.cancel_batch(call.caller, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(done));
}

}  // namespace

std::vector<Route> import_routes() {
  return {
      {"POST", "/v1/images", import_image},
      {"POST", "/v1/imports", start_batch},
      {"GET", "/v1/imports", list_batches},
      {"GET", "/v1/imports/{batch}", follow_batch, {"after"}},
      {"DELETE", "/v1/imports/{batch}", cancel_batch},
  };
}

}  // namespace dsec::api
