#include <algorithm>

#include "base/text.h"
#include "egress/policy/policy.h"

namespace dsec::egress {
namespace {

constexpr std::string_view no_rule = "no rule allows it";
constexpr std::string_view rule_denies = "its service is denied or filtered";
constexpr std::string_view closed_range = "the address is closed to sandboxes";

}  // namespace

std::string Flow::subject() const {
  return name.empty() ? dialled.text() : concat(name, ":", dialled.port);
}

Route Policy::route_own_name(std::string_view name, std::optional<uint16_t> port) const {
  name.remove_suffix(own_suffix.size());
  if (const auto found = endpoints_.find(name); found != endpoints_.end()) {
    if (!found->second) return {.objection = "the job has not given the endpoint an address"};
    return {.way = Way::endpoint,
            .endpoint = *found->second,
            .may_be_api = site_->endpoints.at(found->first).is_api};
  }
  const auto found = services_.find(name);
  if (found == services_.end() || !found->second->registry || port.value_or(80) != 80)
    return {.objection = no_rule};
  return {.way = Way::index, .service = found->second};
}

Route Policy::route(const std::string& name, std::optional<uint16_t> port) const {
  if (name.ends_with(own_suffix)) return route_own_name(name, port);
  if (any_matches(denied_, name)) return {.objection = rule_denies};
  for (const auto& [key, service] : services_) {
    for (const Mirror& mirror : service->mirrors) {
      if (mirror.from.host == name && port.value_or(mirror.from.port) == mirror.from.port)
        return {.way = Way::mirror, .service = service};
    }
  }
  // A name with no dot is some local network's.
  if ((internet_ && name.contains('.')) || any_matches(domains_, name, port))
    return {.way = Way::relay};
  return {.objection = any_matches(domains_, name) ? "no rule allows this port" : no_rule};
}

bool Policy::may_lead_to(const std::string& name, const Place& place) const {
  if (site_->is_api(place) || any_contains(denied_cidrs_, place.peer)) return false;
  return !site_->is_closed(place) || std::ranges::any_of(services_, [&](const auto& entry) {
    return any_matches(entry.second->domains, name) &&
           any_contains(entry.second->cidrs, place.peer);
  });
}

bool Policy::may_lead_to_address(const std::string& name, const Place& place) const {
  auto has_it = [&](const Range& range) { return range.contains(place.peer.ip); };
  // A range that closes only some ports is heeded when the port is known.
  auto closes_it = [&](const Range& range) {
    return has_it(range) && range.ports.low == 1 && range.ports.high == 65535;
  };
  if (!place.is_this_host && std::ranges::none_of(site_->closed, closes_it)) return true;
  return std::ranges::any_of(site_->open, has_it) ||
         std::ranges::any_of(services_, [&](const auto& entry) {
           return any_matches(entry.second->domains, name) &&
                  std::ranges::any_of(entry.second->cidrs, has_it);
         });
}

Objection Policy::objection_to_address(const Place& place) const {
  if (any_contains(denied_cidrs_, place.peer)) return rule_denies;
  if (any_contains(granted_, place.peer) && !site_->is_api(place)) return std::nullopt;
  if (!internet_ && !any_contains(cidrs_, place.peer)) return no_rule;
  return site_->is_closed(place) ? Objection(closed_range) : std::nullopt;
}

Objection Policy::objection_to_contents(const Flow& flow) const {
  if (any_matches(denied_, flow.claimed)) return "the host that it names is denied or filtered";
  // These allow the address, whatever is said to it.
  if (internet_ || flow.name.empty()) return std::nullopt;
  if (!flow.claimed.empty() && route(flow.claimed, flow.dialled.port).way == Way::denied)
    return "no rule allows the host that it names";
  if (flow.is_opaque && is_web_port(flow.dialled.port))
    return "on ports 80 and 443 it must be TLS with a server name, or HTTP/1 with a host";
  return std::nullopt;
}

Objection Policy::objection_to(const Flow& flow) const {
  if (flow.name.empty()) {
    const Objection objection = objection_to_address(flow.reached.value_or(Place{flow.dialled}));
    return objection ? objection : objection_to_contents(flow);
  }
  const Route now = route(flow.name, flow.dialled.port);
  if (now.way == Way::denied) return now.objection;
  if (flow.way && flow.way != now.way) return "the name now leads elsewhere";
  if (now.way == Way::endpoint) {
    if (flow.reached && flow.reached->peer != now.endpoint) return "the endpoint has moved";
    const bool is_closed = flow.reached && site_->is_api(*flow.reached) && !now.may_be_api;
    return is_closed ? Objection(closed_range) : std::nullopt;
  }
  if (now.way == Way::index) {
    const PackageFilter& packages = filter(now.service->registry.value());
    if (packages.denied.contains(flow.package)) return "the package is denied";
    if (flow.is_download && !packages.shows(flow.released)) return "the release is too late";
    return std::nullopt;
  }
  if (flow.reached && !may_lead_to(flow.name, *flow.reached))
    return any_contains(denied_cidrs_, flow.reached->peer) ? rule_denies : closed_range;
  if (const Objection objection = flow.onward ? objection_to(*flow.onward) : std::nullopt)
    return objection;
  return objection_to_contents(flow);
}

}  // namespace dsec::egress
