#pragma once

#include "model/fields.h"

// The operator's choices, as text. docs/network.md says what each means.
namespace dsec::egress {

using Texts = std::vector<std::string>;

struct ServiceSettings {
  Texts public_urls;  // where its clients look unless told otherwise; the index comes first
  std::optional<Texts> domains;  // unset: the hosts of those
  Texts cidrs;
  std::string index;
  StringMap mirrors;
  StringMap env;

  static void fields(auto& self, auto&& visit) {
    visit("public", self.public_urls);
    visit("domains", self.domains);
    visit("cidrs", self.cidrs);
    visit("index", self.index);
    visit("mirrors", self.mirrors);
    visit("env", self.env);
  }
};

struct EndpointSettings {
  std::string address;
  Texts within;

  static void fields(auto& self, auto&& visit) {
    visit("address", self.address);
    visit("within", self.within);
  }
};

struct Settings {
  std::map<std::string, ServiceSettings> services;
  std::map<std::string, EndpointSettings> endpoints;
  Texts open;
  Texts closed;
  Texts resolvers;  // empty: the host's
  std::string http_proxy;
  std::string https_proxy;
  Texts no_proxy;
  std::string certificates;  // PEM; empty: the system's
  int64_t max_connections = 256;
  std::vector<int64_t> api_ports;
  std::string api_address;  // where rollout workers' calls go; empty: nowhere

  static void fields(auto& self, auto&& visit) {
    visit("services", self.services);
    visit("endpoints", self.endpoints);
    visit("open", self.open);
    visit("closed", self.closed);
    visit("resolvers", self.resolvers);
    visit("http_proxy", self.http_proxy);
    visit("https_proxy", self.https_proxy);
    visit("no_proxy", self.no_proxy);
    visit("certificates", self.certificates);
    visit("max_connections", self.max_connections);
    visit("api_ports", self.api_ports);
    visit("api_address", self.api_address);
  }
};

}  // namespace dsec::egress
