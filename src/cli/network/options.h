#pragma once

#include "base/result.h"
#include "model/network.h"

// The options by which a command takes network rules.
namespace dsec::cli {

class Syntax;

struct NetworkOptions {
  std::vector<std::string> services;
  std::vector<std::string> denied_services;
  std::vector<std::string> domains;
  std::vector<std::string> cidrs;
  bool internet = false;
  std::vector<std::string> denied_packages;  // SERVICE:NAME
  std::vector<std::string> before;           // SERVICE:DATE
};

void network_options(const Syntax& command, NetworkOptions& options);

// Nothing if none was given.
Result<std::optional<NetworkRules>> parse_network(const NetworkOptions& options);

}  // namespace dsec::cli
