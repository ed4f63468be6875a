#pragma once

#include "model/fields.h"

namespace dsec {

struct ServiceRule {
  bool allow = true;  // false denies its names, whatever else allows them
  // These two are for pypi and npm. Either one puts a filtering index in the service's place.
  std::vector<std::string> deny_packages;
  std::optional<std::string> before;  // a date or a time: later releases are hidden

  static void fields(auto& self, auto&& visit) {
    visit("allow", self.allow);
    visit("deny_packages", self.deny_packages);
    visit("before", self.before);
  }
};

// What a sandbox may reach. By default that is nothing.
struct NetworkRules {
  std::map<std::string, ServiceRule> services;
  std::vector<std::string> domains;
  std::vector<std::string> cidrs;
  bool internet = false;

  static void fields(auto& self, auto&& visit) {
    visit("services", self.services);
    visit("domains", self.domains);
    visit("cidrs", self.cidrs);
    visit("internet", self.internet);
  }
};

// Where one of the operator's named endpoints leads, for the sandboxes of one job.
struct EndpointRequest {
  std::optional<std::string> address;  // IP:PORT; null: the operator's own

  static void fields(auto& self, auto&& visit) { visit("address", self.address); }
};

}  // namespace dsec
