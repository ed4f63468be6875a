#include "layers/registry/host_rules.h"

#include <algorithm>

#include "base/text.h"
#include "layers/registry/reference.h"

namespace dsec::layers::registry {
namespace {

// Also the spellings that the kernel takes for this machine, though they are not loopback's.
bool is_this_machine(std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  return web::is_loopback(host) || host == "0.0.0.0" || host == "[::]" ||
         host.starts_with("[::ffff:");
}

}  // namespace

Result<HostRules> HostRules::make(const RegistryOptions& options) {
  HostRules rules;
  for (const std::string& setting : options.insecure) {
    Result<std::string> registry = parse_registry(setting);
    if (!registry) return with_context(std::move(registry.error()), "insecure_registries");
    rules.insecure_.push_back(std::move(*registry));
  }
  for (const std::string& setting : options.mirrors) {
    Result<> added = rules.add_mirror(setting);
    if (!added) {
      return with_context(std::move(added.error()),
                          concat("entry ", rules.mirrors_.size() + 1, " of registry_mirrors"));
    }
  }
  return rules;
}

std::vector<Address> HostRules::addresses_of(const std::string& registry) const {
  std::vector<Address> addresses;
  for (const auto& [mirrored, address] : mirrors_) {
    if (mirrored == registry) addresses.push_back(address);
  }
  addresses.push_back({.registry = registry,
                       .scheme = may_use_http(registry) ? "" : "https",
                       .authority = registry == docker_hub ? "registry-1.docker.io" : registry});
  return addresses;
}

bool HostRules::is_insecure(const web::Url& url) const {
  return is_listed(url.authority) ||
         is_listed(concat(url.authority, url.scheme == "https" ? ":443" : ":80"));
}

Result<> HostRules::check_referral(const web::Url& from, const web::Url& to) const {
  if (is_this_machine(to.host) && !is_this_machine(from.host)) {
    return permission_denied(
        concat(from.authority, " points to ", quote(to.authority), ", which is this machine"));
  }
  if (to.scheme == "http" && !web::is_loopback(to.host) && !is_insecure(to)) {
    return permission_denied(concat(from.authority, " points to ", quote(to.authority),
                                    " by plain HTTP, and that is not in insecure_registries"));
  }
  return {};
}

bool HostRules::is_listed(std::string_view authority) const {
  return std::ranges::find(insecure_, authority) != insecure_.end();
}

bool HostRules::may_use_http(std::string_view authority) const {
  return web::is_loopback(host_of(authority)) || is_listed(authority);
}

Result<> HostRules::add_mirror(std::string_view setting) {
  std::string mirrored(docker_hub);
  if (const size_t equals = setting.find('='); equals < setting.find('/')) {
    DSEC_ASSIGN(mirrored, parse_registry(setting.substr(0, equals)));
    setting.remove_prefix(equals + 1);
  }
  DSEC_ASSIGN(const web::Url url, web::parse_url(std::string(setting)));
  if (!url.query.empty()) return invalid_request("a mirror's URL cannot have a query");
  if (url.scheme == "http" && !web::is_loopback(url.host) && !is_insecure(url)) {
    return invalid_request(concat("for HTTP, add ", url.authority, " to insecure_registries"));
  }
  std::string path = concat(url.path, url.path.ends_with('/') ? "" : "/");
  if (!path.contains("/v2/")) path += "v2/";
  mirrors_.emplace_back(std::move(mirrored),
                        Address{.registry = parse_registry(url.authority).value_or(url.authority),
                                .scheme = url.scheme,
                                .authority = url.authority,
                                .path = std::move(path),
                                .is_mirror = true});
  return {};
}

bool may_carry_credentials(const web::Url& url) {
  return url.scheme == "https" || web::is_loopback(url.host);
}

}  // namespace dsec::layers::registry
