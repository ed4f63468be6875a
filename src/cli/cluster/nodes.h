#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace dsec::cli {

struct NodeListOptions {
  bool json = false;
};

struct NodeOptions {
  std::string node;
};

struct NodeDrainOptions {
  std::string node;
  std::optional<double> evict_after;  // seconds
};

Result<int> run_node_ls(const NodeListOptions& options);
Result<int> run_node_cordon(const NodeOptions& options);
Result<int> run_node_uncordon(const NodeOptions& options);
Result<int> run_node_drain(const NodeDrainOptions& options);
Result<int> run_node_rm(const NodeOptions& options);

}  // namespace dsec::cli
