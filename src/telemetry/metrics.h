#pragma once

#include "model/cluster.h"
#include "telemetry/traffic.h"

// Prometheus's text format. A scrape is several of these in a row. docs/operations.md lists them.
namespace dsec::telemetry {

inline constexpr std::string_view metrics_type = "text/plain; version=0.0.4; charset=utf-8";

std::string server_metrics(std::string_view version, std::string_view role, bool is_ready,
                           const Traffic& traffic);
std::string node_metrics(const NodeStatus& status, const Stats& stats);
std::string fleet_metrics(const std::vector<NodeInfo>& nodes);
std::string etcd_metrics(bool is_in_touch);

}  // namespace dsec::telemetry
