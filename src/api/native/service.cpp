#include "api/docker/proof.h"
#include "api/native/routes.h"
#include "service/protocol.h"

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

Task<Result<>> prove_key(Call& call) {
  const std::string& digest = call.arguments.at(0);
  Result<protocol::Proof> reply = protocol::Proof{
      call.services.authenticator.sign_for(call.caller, docker::purpose_of_key(digest))};
  if (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != std::string::npos)
    reply = bad_parameter("key", "64 hex digits", digest);
  return call.reply_json(std::move(reply));
}

}  // namespace

std::vector<Route> service_routes() {
  return {
      {"GET", "/v1/health", health, {}, /*needs_token=*/false},
      {"GET", "/v1/openapi.yaml", openapi, {}, /*needs_token=*/false},
      {"GET", "/v1/status", status},
      {"GET", "/v1/docker-proofs/{key}", prove_key},
  };
}

}  // namespace dsec::api
