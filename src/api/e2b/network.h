#pragma once

#include "base/result.h"
#include "model/network.h"

namespace dsec::api::e2b {

// E2B's network settings, of a create, an update and a description.
struct NetworkOptions {
  std::vector<std::string> allow_out;
  std::vector<std::string> deny_out;
  bool allow_internet_access = true;
  bool allow_public_traffic = true;
  bool expose_localhost_ports = true;

  static void fields(auto& self, auto&& visit) {
    visit("allowOut", self.allow_out);
    visit("denyOut", self.deny_out);
    visit("allow_internet_access", self.allow_internet_access);
    visit("allowPublicTraffic", self.allow_public_traffic);
    visit("exposeLocalhostPorts", self.expose_localhost_ports);
  }
};

// Where E2B's sandboxes have the internet, ours have the operator's `usual` rules.
Result<NetworkRules> rules_for(const NetworkOptions& options, const NetworkRules& usual);
NetworkOptions options_of(const NetworkRules& rules);

}  // namespace dsec::api::e2b
