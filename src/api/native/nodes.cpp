#include "api/native/routes.h"
#include "base/host.h"
#include "service/member.h"

// As one machine answers them. An API server's are in api/cluster.
namespace dsec::api {
namespace {

Task<Result<>> list_nodes(Call& call) {
  const NodeLoad load = co_await call.services.member->load();
  NodeInfo self = {.id = load.status.node, .name = host_name()};
  take_load(self, load);
  Result<std::vector<NodeInfo>> nodes = std::vector{std::move(self)};
  co_return co_await call.reply_items(std::move(nodes));
}

Task<Result<>> need_cluster(Call& call) {
  return call.reply_done(invalid_request("only an API server of a cluster manages nodes"));
}

}  // namespace

std::vector<Route> node_routes() {
  return {
      {"GET", "/v1/nodes", list_nodes},
      {"DELETE", "/v1/nodes/{node}", need_cluster},
      {"PUT", "/v1/nodes/{node}/cordon", need_cluster},
      {"DELETE", "/v1/nodes/{node}/cordon", need_cluster},
      {"POST", "/v1/nodes/{node}/evict", need_cluster},
  };
}

}  // namespace dsec::api
