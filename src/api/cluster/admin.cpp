#include "api/cluster/handlers.h"
#include "service/access.h"

namespace dsec::api {
namespace {

Task<Result<>> sum_status(Call& call) {
  NodeStatus status = call.services.front->status();
  status.version = call.services.version;
  return call.reply_json<NodeStatus>(std::move(status));
}

Task<Result<>> list_fleet(Call& call) {
  Result<std::vector<NodeInfo>> nodes = co_await call.services.front->nodes();
  co_return co_await call.reply_items(std::move(nodes));
}

template <NodeAction action>
Task<Result<>> act_on_node(Call& call) {
  auto done = co_await call.services.front->act_on_node(call.caller, call.arguments.at(0), action);
  co_return co_await call.reply_done(std::move(done));
}

// These two go by what the projects use, so the nodes are asked first.
Task<Result<>> list_counted_projects(Call& call) {
  co_await call.services.front->nodes();
  auto projects = co_await call.services.access->projects(call.caller);
  co_return co_await call.reply_items(std::move(projects));
}

Task<Result<>> remove_counted_project(Call& call) {
  co_await call.services.front->nodes();
  auto done = co_await call.services.access->remove_project(call.caller, call.arguments.at(0));
  co_return co_await call.reply_done(std::move(done));
}

}  // namespace

std::vector<ClusterRoute> cluster_admin_routes() {
  return {
      {"GET", "/v1/status", sum_status},
      {"GET", "/v1/nodes", list_fleet},
      {"DELETE", "/v1/nodes/{node}", act_on_node<NodeAction::remove>},
      {"PUT", "/v1/nodes/{node}/cordon", act_on_node<NodeAction::cordon>},
      {"DELETE", "/v1/nodes/{node}/cordon", act_on_node<NodeAction::uncordon>},
      {"POST", "/v1/nodes/{node}/evict", act_on_node<NodeAction::evict>},
      {"GET", "/v1/projects", list_counted_projects},
      {"DELETE", "/v1/projects/{project}", remove_counted_project},
  };
}

}  // namespace dsec::api
