#include "egress/policy/site.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/job.h"

namespace dsec::egress {
namespace {

const Texts& never_public() {
  // The last IPv4 address is Azure's host agent. Of IPv6 only 2000::/3 is public, less the ranges
  // that lead to IPv4 addresses.
  static const Texts ranges = {"0.0.0.0/8",      "10.0.0.0/8",    "100.64.0.0/10", "127.0.0.0/8",
                               "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",  "192.168.0.0/16",
                               "198.18.0.0/15",  "224.0.0.0/3",   "168.63.129.16", "::/3",
                               "4000::/2",       "8000::/1",      "2001::/32",     "2002::/16"};
  return ranges;
}

template <class T>
Result<T> in(std::string_view key, Result<T> result) {
  return result ? std::move(result) : with_context(std::move(result.error()), key);
}

Result<> check_label(const std::string& name) {
  if (plain_name(concat(name, own_suffix)) == concat(name, own_suffix) && !name.contains('.'))
    return {};
  return invalid_request("a name takes only lower-case letters, digits, '-' and '_'");
}

Result<Service> make_service(const std::string& name, const ServiceSettings& given) {
  DSEC_TRY(check_label(name));
  Service service = {.env = given.env, .has_own_index = !given.index.empty()};
  Texts hosts;
  for (const std::string& text : given.public_urls) {
    DSEC_ASSIGN(const Url url, in("public", Url::parse(text)));
    hosts.push_back(url.authority());
  }
  DSEC_ASSIGN(service.known_as, in("public", parse_domains(hosts)));
  service.domains = service.known_as;
  if (given.domains) {
    DSEC_ASSIGN(service.domains, in("domains", parse_domains(*given.domains)));
    std::ranges::copy(service.domains, std::back_inserter(service.known_as));
  }
  DSEC_ASSIGN(service.cidrs, in("cidrs", parse_ranges(given.cidrs)));
  for (const auto& [from, to] : given.mirrors) {
    Mirror& mirror = service.mirrors.emplace_back();
    DSEC_ASSIGN(mirror.from, in("mirrors", Url::parse(from)));
    DSEC_ASSIGN(mirror.to, in("mirrors", Url::parse(to)));
    if (mirror.from.is_https || !plain_name(mirror.from.host))
      return invalid_request("mirrors: only an http:// URL with a host's name can be mirrored");
    mirror.from = mirror.from.beneath("");
    service.known_as.push_back({mirror.from.host});
  }
  for (const auto& [variable, value] : given.env) {
    if (variable.empty() || variable.contains('=') || (variable + value).contains('\0'))
      return invalid_request(concat("env: ", quote(variable), " cannot be a variable"));
  }
  if (name == "pypi" || name == "npm") {
    service.registry = name == "pypi" ? Registry::pypi : Registry::npm;
    if (given.index.empty() && given.public_urls.empty())
      return invalid_request("it needs an index, or URLs in public");
    const std::string& index = given.index.empty() ? given.public_urls[0] : given.index;
    DSEC_ASSIGN(service.index, in("index", Url::parse(index)));
    service.known_as.push_back({service.index.host});
  } else if (service.has_own_index) {
    return invalid_request("index is for pypi and npm");
  }
  return service;
}

Result<Endpoint> make_endpoint(const std::string& name, const EndpointSettings& given) {
  DSEC_TRY(check_label(name));
  Endpoint endpoint;
  if (!given.address.empty()) {
    DSEC_ASSIGN(endpoint.address, in("address", Peer::parse(given.address)));
  }
  DSEC_ASSIGN(endpoint.within, in("within", parse_ranges(given.within)));
  if (!endpoint.address && endpoint.within.empty())
    return invalid_request("it needs an address, or ranges in within");
  return endpoint;
}

Result<std::optional<Url>> parse_proxy(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const Result<Url> url = Url::parse(text.contains("://") ? text : "http://" + text);
  if (!url || url->is_https)
    return invalid_request("network.proxy must be http://[USER:PASSWORD@]HOST:PORT");
  return *url;
}

// As curl reads an entry of no_proxy.
bool exempts(std::string_view entry, const std::string& host) {
  if (entry == "*") return true;
  if (const std::optional<Ip> ip = Ip::parse(host)) {
    const Result<Range> range = Range::parse(entry);
    return range && range->contains(*ip);
  }
  entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
  const std::optional<std::string> name = plain_name(split_port(entry).first);
  return name && (host == *name || host.ends_with("." + *name));
}

}  // namespace

bool is_standard_service(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"pypi", "npm", "apt", "crates", "go", "conda", "huggingface"});
  return std::ranges::count(names, name) > 0;
}

Result<SitePtr> Site::make(Settings settings) {
  auto site = std::make_shared<Site>();
  std::map<std::string, ServiceSettings> services = settings.services;
  if (std::optional<Texts>& hub = services["huggingface"].domains; !hub)
    hub = Texts{"huggingface.co", "*.huggingface.co", "hf.co", "*.hf.co"};
  for (const auto& [name, given] : services) {
    DSEC_ASSIGN(site->services[name],
                in(concat("network.services.", quote(name)), make_service(name, given)));
  }
  for (const auto& [name, given] : settings.endpoints) {
    const std::string key = concat("network.endpoints.", quote(name));
    if (services.contains(name) || is_standard_service(name))
      return invalid_request(key + " has the name of a service");
    DSEC_ASSIGN(site->endpoints[name], in(key, make_endpoint(name, given)));
  }
  if (const std::string name(api_service); !settings.api_address.empty() &&
                                           !services.contains(name) &&
                                           !site->endpoints.contains(name)) {
    DSEC_ASSIGN(site->endpoints[name], make_endpoint(name, {.address = settings.api_address}));
    site->endpoints[name].is_api = true;
  }
  DSEC_ASSIGN(site->open, in("network.open", parse_ranges(settings.open)));
  Texts closed = never_public();
  std::ranges::copy(settings.closed, std::back_inserter(closed));
  DSEC_ASSIGN(site->closed, in("network.closed", parse_ranges(closed)));
  for (const std::string& text : settings.resolvers) {
    const std::optional<Ip> ip = Ip::parse(text);
    DSEC_ASSIGN(site->resolvers.emplace_back(),
                ip ? Peer{*ip, 53} : in("network.resolvers", Peer::parse(text)));
  }
  DSEC_ASSIGN(site->http_proxy, parse_proxy(settings.http_proxy));
  DSEC_ASSIGN(site->https_proxy, parse_proxy(settings.https_proxy));
  site->settings = std::move(settings);
  return site;
}

bool Site::is_api(const Place& place) const {
  return place.is_this_host && std::ranges::count(settings.api_ports, place.peer.port) > 0;
}

bool Site::is_closed(const Place& place) const {
  if (is_api(place)) return true;
  return (place.is_this_host || any_contains(closed, place.peer)) &&
         !any_contains(open, place.peer);
}

bool Site::is_all_closed(const Range& range) const {
  auto covers = [&](const Range& wide) {
    return wide.bits <= range.bits && wide.contains(range.base) &&
           wide.ports.contains(range.ports.low) && wide.ports.contains(range.ports.high);
  };
  return std::ranges::any_of(closed, covers) &&
         std::ranges::none_of(open, [&](const Range& one) { return one.overlaps(range); });
}

const Url* Site::proxy_for(const std::string& host, bool is_plain_http) const {
  const std::optional<Url>& proxy = is_plain_http ? http_proxy : https_proxy;
  if (!proxy || host == "localhost" || Ip::parse(host).value_or(Ip()).is_loopback()) return nullptr;
  for (const std::string& entry : settings.no_proxy) {
    if (exempts(trim(entry), host)) return nullptr;
  }
  return &*proxy;
}

Result<Peer> Site::approve(const std::string& endpoint, std::string_view address) const {
  DSEC_ASSIGN(const Peer peer, Peer::parse(address));
  const auto found = endpoints.find(endpoint);
  if (found == endpoints.end()) return not_found(concat("no endpoint ", quote(endpoint)));
  if (peer == found->second.address || any_contains(found->second.within, peer)) return peer;
  if (found->second.is_api) return permission_denied(concat(quote(endpoint), " cannot be moved"));
  const Texts& within = settings.endpoints.at(endpoint).within;
  return permission_denied(concat(peer.text(), " is outside the ranges that the operator approves ",
                                  "for ", quote(endpoint), ": ",
                                  within.empty() ? "none" : join(within, ", ")));
}

}  // namespace dsec::egress
