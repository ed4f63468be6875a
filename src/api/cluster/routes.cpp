#include "api/cluster/handlers.h"
#include "cluster/fan_out.h"

namespace dsec::api {

cluster::Origin origin_of(const Call& call) {
  const http::Headers& headers = call.exchange.request().headers;
  cluster::Origin origin = {call.caller, http::find_header(headers, "Authorization").value_or("")};
  const std::optional<std::string_view> attempt = http::find_header(headers, "DSec-Try");
  if (attempt == "first") origin.attempt = cluster::Try::first;
  if (attempt == "again") origin.attempt = cluster::Try::again;
  origin.request_id = call.exchange.id();
  return origin;
}

cluster::Question question_of(const Call& call) {
  const http::Request& request = call.exchange.request();
  return {request.method, request.target, origin_of(call).authorization, "", call.exchange.id()};
}

Task<Result<>> pass_to_every_node(Call& call) {
  const cluster::Question question = question_of(call);
  const auto answers = co_await cluster::Answers::gather(
      call.services.front->fleet().peers_for(call.caller.project), question);
  co_return co_await call.reply_done(answers.check_all());
}

Route::Serve cluster_handler_of(const Route& route) {
  for (const auto routes :
       {cluster_sandbox_routes, cluster_job_routes, cluster_fncall_routes, cluster_image_routes,
        cluster_admin_routes, cluster_monitoring_routes}) {
    for (const ClusterRoute& special : routes()) {
      if (special.method == route.method && special.path == route.path) return special.serve;
    }
  }
  if (!route.needs_token || is_for_access(route) || route.path == "/v1/run-code-path" ||
      route.path == "/v1/metrics" || route.path == "/v1/dashboard" ||
      route.path.starts_with("/v1/docker-proofs"))
    return route.serve;
  return route.path.starts_with("/v1/sandboxes/{id}") ? pass_to_node_of_sandbox : pass_to_steward;
}

}  // namespace dsec::api
