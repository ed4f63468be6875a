#pragma once

#include "egress/inspect/dns_message.h"
#include "egress/server/connection.h"
#include "egress/server/resolver.h"

// The DNS server that a sandbox sees. No byte of a query goes upstream but an allowed name.
namespace dsec::egress {

// Nothing if the name must be looked up and there is no `resolver`. With one it blocks.
std::optional<std::string> answer_query(Tenant& tenant, const DnsQuery& query, Resolver* resolver);

Result<> serve_dns_over_tcp(Connection& connection, Resolver& resolver);

}  // namespace dsec::egress
