#include "api/native/progress_reply.h"
#include "api/native/routes.h"
#include "api/native/scrubbing.h"

namespace dsec::api {
namespace {

Task<Result<ImageInfo>> import_as_asked(Call& call, const WithScrub<ImportRequest>& body,
                                        const Images::OnProgress& report) {
  ImportRequest request = body.request;
  const leaks::MakeImage import = [&](const std::string& name) {
    request.name = name;
    return call.services.images->import(call.caller, request, report);
  };
  if (!body.scrub) co_return co_await import(body.request.name);
  const bool takes_reference = request.name.empty() && request.source.starts_with("docker://");
  const std::string name = takes_reference ? request.source : request.name;
  const leaks::Workshop workshop = workshop_for(call);
  const std::optional<std::string> its_own_workdir;
  co_return co_await leaks::make_scrubbed(workshop, import, name, body.keep, its_own_workdir);
}

Task<Result<>> import_image(Call& call) {
  DSEC_CO_ASSIGN(const auto body, co_await read_with_scrub<ImportRequest>(call));
  ProgressReply reply(call.exchange);
  // The import goes on whether or not the client is there to read.
  const Images::OnProgress report = [&](const ImportProgress& progress) -> Task<> {
    best_effort(co_await reply.report(progress));
  };
  const Result<ImageInfo> image = co_await import_as_asked(call, body, report);
  co_return co_await reply.finish(image);
}

Task<Result<>> start_batch(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ImportBatchRequest>());
  auto batch = co_await call.services.images->start_batch(call.caller, request);
  co_return co_await call.reply_json(std::move(batch), 202);
}

Task<Result<>> list_batches(Call& call) {
  auto found = co_await call.services.images->list_batches(call.caller);
  co_return co_await call.reply_items(std::move(found));
}

Task<Result<>> follow_batch(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> after, call.query.whole_number("after"));
  auto batch = co_await call.services.images->follow_batch(call.caller, call.arguments.at(0),
                                                           after.value_or(0));
  co_return co_await call.reply_json(std::move(batch));
}

Task<Result<>> cancel_batch(Call& call) {
  auto done = co_await call.services.images->cancel_batch(call.caller, call.arguments.at(0));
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
