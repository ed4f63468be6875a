#include "api/native/routes.h"

namespace dsec::api {
namespace {

// The router has refused the parameters that the route does not take.
Result<FileRequest> request_in(const Query& query) {
  FileRequest request;
  DSEC_ASSIGN(request.path, query.required("path"));
  DSEC_ASSIGN(request.user, query.text("user"));
  DSEC_ASSIGN(request.recursive, query.flag("recursive"));
  DSEC_ASSIGN(const std::optional<int64_t> mode, query.whole_number("mode", 8));
  request.mode = mode.value_or(request.mode);
  return request;
}

Task<Result<>> read(Call& call) {
  DSEC_CO_ASSIGN(const FileRequest request, request_in(call.query));
  auto content = co_await call.services.sandboxes->read_file(call.caller, call.sandbox(), request);
  co_return co_await call.reply_stream("application/octet-stream", std::move(content));
}

Task<Result<>> write(Call& call) {
  DSEC_CO_ASSIGN(const FileRequest request, request_in(call.query));
  auto done = co_await call.services.sandboxes->write_file(call.caller, call.sandbox(), request,
                                                           call.exchange);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> remove(Call& call) {
  DSEC_CO_ASSIGN(const FileRequest request, request_in(call.query));
  auto done = co_await call.services.sandboxes->remove(call.caller, call.sandbox(), request);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> stat(Call& call) {
  DSEC_CO_ASSIGN(const FileRequest request, request_in(call.query));
  auto found = co_await call.services.sandboxes->stat(call.caller, call.sandbox(), request);
  co_return co_await call.reply_json(std::move(found));
}

Task<Result<>> list(Call& call) {
  DSEC_CO_ASSIGN(const FileRequest request, request_in(call.query));
  auto found = co_await call.services.sandboxes->list_dir(call.caller, call.sandbox(), request);
  co_return co_await call.reply_items(std::move(found));
}

Task<Result<>> move(Call& call) {
  DSEC_CO_ASSIGN(FileRequest request, request_in(call.query));
  DSEC_CO_ASSIGN(request.destination, call.query.required("destination"));
  auto done = co_await call.services.sandboxes->move(call.caller, call.sandbox(), request);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> download(Call& call) {
  DSEC_CO_ASSIGN(FileRequest request, request_in(call.query));
  DSEC_CO_ASSIGN(const std::optional<std::string> name, call.query.text("name"));
  request.destination = name.value_or("");
  auto tar = co_await call.services.sandboxes->download(call.caller, call.sandbox(), request);
  co_return co_await call.reply_stream("application/x-tar", std::move(tar));
}

Task<Result<>> upload(Call& call) {
  DSEC_CO_ASSIGN(const FileRequest request, request_in(call.query));
  auto done =
      co_await call.services.sandboxes->upload(call.caller, call.sandbox(), request, call.exchange);
  co_return co_await call.reply_done(std::move(done));
}

}  // namespace

std::vector<Route> file_routes() {
  return {
      {"GET", "/v1/sandboxes/{id}/files", read, {"path", "user"}},
      {"PUT", "/v1/sandboxes/{id}/files", write, {"path", "user", "mode"}},
      {"DELETE", "/v1/sandboxes/{id}/files", remove, {"path", "user", "recursive"}},
      {"GET", "/v1/sandboxes/{id}/files/stat", stat, {"path", "user"}},
      {"GET", "/v1/sandboxes/{id}/files/list", list, {"path", "user"}},
      {"POST", "/v1/sandboxes/{id}/files/move", move, {"path", "user", "destination"}},
      {"GET", "/v1/sandboxes/{id}/archive", download, {"path", "user", "name"}},
      {"PUT", "/v1/sandboxes/{id}/archive", upload, {"path", "user"}},
  };
}

}  // namespace dsec::api
