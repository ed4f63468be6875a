#include "egress/server/name_service.h"

#include <netinet/in.h>

#include <algorithm>

#include "egress/trap/routes.h"

namespace dsec::egress {
namespace {

using Verdict = DnsQuery::Verdict;

constexpr double idle_seconds = 10;

// Here, and not only at the connection, so that a name which leads nowhere fails as a name.
Verdict check_upstream(Tenant& tenant, const Policy& policy, const DnsQuery& query,
                       const std::string& name, Resolver& resolver) {
  const bool is_proxied = policy.site().proxy_for(name, false) != nullptr ||
                          policy.site().proxy_for(name, true) != nullptr;
  const Result<std::vector<Ip>> addresses =
      resolver.resolve(policy.site(), name, is_proxied ? Lookup::brief : Lookup::exact);
  if (!addresses && is_proxied) return Verdict::found;
  if (!addresses && addresses.error().code == ErrorCode::not_found) return Verdict::no_such_name;
  if (!addresses) {
    tenant.note_lookup(EventKind::upstream_failed, name, query.type, addresses.error().message);
    return Verdict::failed;
  }
  auto is_open = [&](const Ip& ip) { return policy.may_lead_to_address(name, place_of({ip})); };
  if (std::ranges::any_of(*addresses, is_open)) return Verdict::found;
  tenant.note_lookup(EventKind::lookup_denied, name, query.type,
                     "its address is closed to sandboxes");
  return Verdict::no_such_name;
}

}  // namespace

std::optional<std::string> answer_query(Tenant& tenant, const DnsQuery& query, Resolver* resolver) {
  const std::optional<std::string> name = plain_name(query.name);
  if (name && (*name == "localhost" || name->ends_with(".localhost")))
    return query.answer(Verdict::found, INADDR_LOOPBACK);
  const PolicyPtr policy = tenant.policy();
  if (const auto peer = name ? policy->peer_named(*name) : std::nullopt)
    return query.answer(Verdict::found, *peer);
  // Harmless programs ask for the names of their own addresses, and for their own name.
  if (name && (name->ends_with(".arpa") || *name == "sandbox"))
    return query.answer(Verdict::no_such_name);

  const Route route =
      name ? policy->route(*name, {}) : Route{.objection = "it is not a host's name"};
  if (route.way == Way::denied) {
    tenant.note_lookup(EventKind::lookup_denied, name.value_or(query.name), query.type,
                       route.objection);
    // musl takes no notice of a refusal, and would wait.
    return query.answer(Verdict::no_such_name);
  }
  if (route.way == Way::relay) {
    if (resolver == nullptr) return std::nullopt;
    const Verdict verdict = check_upstream(tenant, *policy, query, *name, *resolver);
    if (verdict != Verdict::found) return query.answer(verdict);
  }
  return query.answer(Verdict::found, tenant.address_for(*name));
}

Result<> serve_dns_over_tcp(Connection& connection, Resolver& resolver) {
  auto read = [&](size_t size) -> Result<std::string> {
    std::string bytes;
    for (const Deadline deadline = after_seconds(idle_seconds); bytes.size() < size;)
      DSEC_TRY(connection.receive(connection.socket(), bytes, size - bytes.size(), deadline));
    return bytes;
  };
  for (;;) {
    DSEC_TRY(connection.await_turn(Work::request));
    DSEC_ASSIGN(const std::string length, read(2));
    size_t size = 0;
    for (const unsigned char byte : length) size = (size << 8) | byte;
    DSEC_ASSIGN(const std::string packet, read(size));
    const std::optional<DnsQuery> query = DnsQuery::parse(packet);
    if (!query) return {};
    std::string answer = answer_query(connection.tenant(), *query, &resolver).value_or("");
    answer.insert(0, {static_cast<char>(answer.size() >> 8), static_cast<char>(answer.size())});
    DSEC_TRY(connection.send_all(connection.socket(), answer, idle_seconds));
  }
}

}  // namespace dsec::egress
