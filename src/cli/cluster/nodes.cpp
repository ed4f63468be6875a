#include "cli/cluster/nodes.h"

#include <algorithm>
#include <thread>

#include "cli/connection.h"
#include "cli/output.h"
#include "cli/status_line.h"
#include "json/json.h"
#include "model/checks.h"
#include "model/cluster.h"

namespace dsec::cli {
namespace {

constexpr auto pause_between_looks = std::chrono::milliseconds(500);

Row row_of_node(const NodeInfo& node) {
  std::vector<std::string> labels;
  for (const auto& [name, value] : node.labels) labels.push_back(concat(name, "=", value));
  return {node.id,
          node.name,
          concat(name_of(node.state), node.cordoned ? ",cordoned" : "",
                 node.short_of ? ",short of " + *node.short_of : ""),
          concat(node.pool, node.burst ? " (burst)" : ""),
          concat(node.sandboxes, "/", node.capacity),
          concat(node.queued),
          concat(size_text(node.memory_bytes - node.available_bytes), "/",
                 size_text(node.memory_bytes)),
          concat(node.gpus),
          join(labels, ",")};
}

Result<int> act(const std::string& node, NodeAction action) {
  DSEC_ASSIGN(Client client, connect());
  DSEC_TRY(block_on(client.act_on_node(node, action)));
  return 0;
}

Result<int64_t> count_sandboxes(Client& client, const std::string& name) {
  DSEC_ASSIGN(const std::vector<NodeInfo> nodes, block_on(client.nodes()));
  for (const NodeInfo& node : nodes) {
    if ((node.id != name && node.name != name) || node.state == NodeState::lost) continue;
    if (node.state != NodeState::ready)
      return platform_fault("the node is cordoned, but does not answer");
    return node.sandboxes + node.queued;
  }
  return 0;
}

}  // namespace

Result<int> run_node_ls(const NodeListOptions& options) {
  DSEC_ASSIGN(Client client, connect());
  DSEC_ASSIGN(std::vector<NodeInfo> nodes, block_on(client.nodes()));
  std::ranges::stable_sort(nodes, {}, &NodeInfo::name);
  if (options.json) return print_line(json::dump(nodes));
  std::vector<Row> rows = {
      {"ID", "NAME", "STATE", "POOL", "SANDBOXES", "QUEUED", "MEMORY", "GPUS", "LABELS"}};
  std::ranges::transform(nodes, std::back_inserter(rows), row_of_node);
  return print_table(std::move(rows));
}

Result<int> run_node_cordon(const NodeOptions& options) {
  return act(options.node, NodeAction::cordon);
}
Result<int> run_node_uncordon(const NodeOptions& options) {
  return act(options.node, NodeAction::uncordon);
}
Result<int> run_node_rm(const NodeOptions& options) {
  return act(options.node, NodeAction::remove);
}

Result<int> run_node_drain(const NodeDrainOptions& options) {
  DSEC_TRY(checks::in_range("--evict-after", options.evict_after.value_or(0), 0,
                            checks::longest_seconds));
  DSEC_ASSIGN(Client client, connect());
  DSEC_TRY(block_on(client.act_on_node(options.node, NodeAction::cordon)));
  const Deadline evict_at = options.evict_after ? after_seconds(*options.evict_after) : never;
  StatusLine status("draining " + options.node);
  for (int64_t shown = 0;; std::this_thread::sleep_for(pause_between_looks)) {
    if (Clock::now() >= evict_at)
      DSEC_TRY(block_on(client.act_on_node(options.node, NodeAction::evict)));
    DSEC_ASSIGN(const int64_t left, count_sandboxes(client, options.node));
    if (left == 0) return 0;
    const std::string text = concat("waiting for ", left, left == 1 ? " sandbox" : " sandboxes");
    status.set(text);
    if (std::exchange(shown, left) != left && !status.is_on_terminal()) report(text);
  }
}

}  // namespace dsec::cli
