#include "api/native/routes.h"

extern "C" const char dsec_openapi_begin[];
extern "C" const char dsec_openapi_end[];

namespace dsec::api {
namespace {

Task<Result<>> health(Call& call) { return call.reply_json<Empty>(Empty()); }

Task<Result<>> openapi(Call& call) {
  return call.reply_text("application/yaml", std::string(dsec_openapi_begin, dsec_openapi_end));
}

Task<Result<>> status(Call& call) {
  auto found = co_await call.services.admin->status(call.caller);
  co_return co_await call.reply_json(std::move(found));
}

}  // namespace

std::vector<Route> service_routes() {
  return {
      {"GET", "/v1/health", health, {}, /*needs_token=*/false},
      {"GET", "/v1/openapi.yaml", openapi, {}, /*needs_token=*/false},
      {"GET", "/v1/status", status},
  };
}

}  // namespace dsec::api
