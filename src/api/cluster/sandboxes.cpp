#include "api/cluster/handlers.h"
#include "base/text.h"
#include "cluster/listing.h"
#include "cluster/relay.h"

namespace dsec::api {
namespace {

Task<Result<>> place_sandboxes(Call& call) {
  DSEC_CO_ASSIGN(auto request, co_await call.read_json<CreateRequest>());
  const cluster::Origin origin = origin_of(call);
  auto listing = co_await call.services.front->creates().create(origin, std::move(request));
  co_return co_await call.reply_text("application/json", std::move(listing), 201);
}

Task<Result<>> call_create_off(Call& call) {
  const cluster::Origin origin = origin_of(call);
  auto done = co_await call.services.front->creates().cancel(origin, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> fork_within_quota(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<ForkRequest>());
  DSEC_CO_ASSIGN(cluster::PeerPtr node, node_of_sandbox(*call.services.front, call.sandbox()));
  const cluster::Origin origin = origin_of(call);
  auto listing = co_await call.services.front->creates().fork(origin, std::move(node),
                                                              call.sandbox(), request);
  co_return co_await call.reply_text("application/json", std::move(listing), 201);
}

Task<Result<>> list_on_every_node(Call& call) {
  DSEC_CO_ASSIGN(const SandboxFilter filter, sandbox_filter_in(call.query));
  DSEC_CO_ASSIGN(http::Target target, http::parse_target(call.exchange.request().target));
  const cluster::Origin origin = origin_of(call);
  auto page = co_await cluster::list_sandboxes(
      call.services.front->fleet(), origin, std::move(target), filter, call.services.json_workers);
  co_return co_await call.reply_json(std::move(page));
}

// One whose node is lost has ended.
Task<Result<>> stop_unless_lost(Call& call) {
  const Result<cluster::PeerPtr> node = node_of_sandbox(*call.services.front, call.sandbox());
  if (!node && node.error().code == ErrorCode::sandbox_gone) return call.reply_done({});
  return pass_to_node_of_sandbox(call);
}

Task<Result<>> pack_unless_spilled(Call& call) {
  const Result<cluster::PeerPtr> node = node_of_sandbox(*call.services.front, call.sandbox());
  if (!node || !(*node)->is_burst()) return pass_to_node_of_sandbox(call);
  return call.reply_done(
      invalid_request("this sandbox is in a burst pool, whose store the cluster does not read; to "
                      "pack one, keep it "
                      "out of there with node_labels={'pool': ...}"));
}

Task<Result<>> wait_on_node(Call& call) {
  DSEC_CO_ASSIGN(const cluster::PeerPtr node,
                 node_of_sandbox(*call.services.front, call.sandbox()));
  const cluster::Relaying how = {.watches_client = true};
  co_return co_await cluster::relay(call.exchange, *node, how);
}

}  // namespace

Result<cluster::PeerPtr> node_of_sandbox(cluster::Front& front, const std::string& sandbox) {
  Result<cluster::PeerPtr> node = front.fleet().find(cluster::node_of(sandbox).value_or(""));
  if (node) return node;
  if (node.error().code == ErrorCode::not_found) return not_found("no sandbox " + quote(sandbox));
  return with_context(node.error(), concat("sandbox ", sandbox, " has ended"));
}

Task<Result<>> tunnel_to_node_of(cluster::Front& front, const std::string& sandbox,
                                 http::Exchange& exchange) {
  DSEC_CO_ASSIGN(const cluster::PeerPtr node, node_of_sandbox(front, sandbox));
  co_return co_await cluster::tunnel(exchange, *node);
}

Task<Result<>> pass_to_node_of_sandbox(Call& call) {
  DSEC_CO_ASSIGN(const cluster::PeerPtr node,
                 node_of_sandbox(*call.services.front, call.sandbox()));
  if (http::header_lists(call.exchange.request().headers, "Upgrade", "websocket"))
    co_return co_await cluster::tunnel(call.exchange, *node);
  const cluster::Relaying as_it_is;
  co_return co_await cluster::relay(call.exchange, *node, as_it_is);
}

std::vector<ClusterRoute> cluster_sandbox_routes() {
  return {
      {"POST", "/v1/sandboxes", place_sandboxes},
      {"DELETE", "/v1/creates/{request_id}", call_create_off},
      {"GET", "/v1/sandboxes", list_on_every_node},
      {"DELETE", "/v1/sandboxes/{id}", stop_unless_lost},
      {"POST", "/v1/sandboxes/{id}/fork", fork_within_quota},
      {"POST", "/v1/sandboxes/{id}/pack", pack_unless_spilled},
      {"GET", "/v1/sandboxes/{id}/processes/{process}/result", wait_on_node},
  };
}

}  // namespace dsec::api
