#include "api/native/authentication.h"

#include "base/text.h"
#include "cluster/replica.h"
#include "http/errors.h"
#include "service/rollouts.h"

namespace dsec::api {

Task<Result<Caller>> identify(const Services& services, const CredentialCheck& check) {
  Result<Caller> caller = check();
  if (services.replica == nullptr) co_return caller;
  if (!caller) {
    co_await services.replica->catch_up();
    caller = check();
  }
  const bool is_vouched_for =
      services.front == nullptr && !services.serves_only_workers_and_operator;
  if (is_vouched_for) {
    // An API server has accepted it, with a copy that is at least as good.
    if (caller || services.replica->is_in_touch()) co_return caller;
    co_return http::outage("a node is cut off from etcd, and does not know this token yet",
                           /*was_sent=*/false);
  }
  if (!caller) co_return caller;
  DSEC_CO_TRY(services.replica->check_is_current(*caller));
  if (services.serves_only_workers_and_operator && !caller->is_worker() && !caller->token.empty())
    co_return permission_denied("this is a node of a cluster: call one of its API servers");
  co_return caller;
}

Result<Caller> check_bearer(const Services& services, const http::Request& request) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view value = http::find_header(request.headers, "Authorization").value_or("");
  if (!http::equal_ignoring_case(value.substr(0, scheme.size()), scheme)) {
    return unauthenticated("this call needs the header 'Authorization: Bearer TOKEN'");
  }
  DSEC_ASSIGN(Caller caller, services.authenticator.check_token(trim(value.substr(scheme.size()))));
  if (!caller.is_worker()) return caller;
  if (services.rollouts == nullptr)
    return unauthenticated("a worker's token holds only on its own node");
  DSEC_TRY(services.rollouts->check_worker(caller));
  return caller;
}

}  // namespace dsec::api
