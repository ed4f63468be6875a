#pragma once

#include <memory>

#include "egress/policy/url.h"
#include "egress/settings.h"

namespace dsec::egress {

// Plain HTTP requests beneath `from` are answered from beneath `to`.
struct Mirror {
  Url from;
  Url to;
};

struct Service {
  std::vector<Domain> domains;
  std::vector<Range> cidrs;  // open to it, closed or not
  std::vector<Mirror> mirrors;
  StringMap env;

  // For pypi and npm.
  std::optional<Registry> registry;
  Url index;
  bool has_own_index = false;
  // Every name that leads to it: the public ones too, and those of its index and mirrors.
  std::vector<Domain> known_as;
};

struct Endpoint {
  std::optional<Peer> address;
  std::vector<Range> within;
  bool is_api = false;  // the one way to DSec's own API
};

// Where an upstream connection would go.
struct Place {
  Peer peer;
  bool is_this_host = false;
};

// The operator's settings, checked. It never changes.
struct Site {
  Settings settings;
  std::map<std::string, Service> services;
  std::map<std::string, Endpoint> endpoints;
  std::vector<Range> open;
  std::vector<Range> closed;
  std::vector<Peer> resolvers;
  std::optional<Url> http_proxy;
  std::optional<Url> https_proxy;

  static Result<std::shared_ptr<const Site>> make(Settings settings);

  bool is_api(const Place& place) const;
  bool is_closed(const Place& place) const;
  // Whether the ranges alone show that no address in it can be reached.
  bool is_all_closed(const Range& range) const;

  // For a name or an address. Null: go straight there.
  const Url* proxy_for(const std::string& host, bool is_plain_http) const;

  // Checks that a job may point the endpoint there.
  Result<Peer> approve(const std::string& endpoint, std::string_view address) const;
};

using SitePtr = std::shared_ptr<const Site>;

// One that means the same on every node, though a node may not know its hosts.
bool is_standard_service(std::string_view name);

}  // namespace dsec::egress
