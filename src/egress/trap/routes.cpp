#include "egress/trap/routes.h"

#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>

#include "base/syscall.h"
#include "egress/trap/layout.h"
#include "egress/trap/netlink.h"

namespace dsec::egress {
namespace {

using namespace netlink;

// Or the sandbox's kernel would answer a ping for any address.
Result<> keep_other_protocols_unrouted(const Fd& netlink) {
  auto rule = [](int type, int flags, uint32_t priority) {
    const fib_rule_hdr look_up = {
        .family = AF_INET, .table = RT_TABLE_LOCAL, .action = FR_ACT_TO_TBL};
    return Request(type, flags, look_up).with(FRA_PRIORITY, priority);
  };
  auto add = [&](Request request) {
    return unless_done(request.send_on(netlink, "add a routing rule"), EEXIST);
  };
  DSEC_TRY(add(rule(RTM_NEWRULE, create, 1).with(FRA_SUPPRESS_PREFIXLEN, uint32_t{0})));
  DSEC_TRY(add(rule(RTM_NEWRULE, create, 2).with(FRA_IP_PROTO, uint8_t{IPPROTO_TCP})));
  DSEC_TRY(add(rule(RTM_NEWRULE, create, 3).with(FRA_IP_PROTO, uint8_t{IPPROTO_UDP})));
  return unless_done(rule(RTM_DELRULE, NLM_F_ACK, 0).send_on(netlink, "remove a routing rule"),
                     ENOENT);
}

}  // namespace

Result<> route_into_loopback(const Fd& netlink) {
  const uint32_t own = htonl(sandbox_address);
  // AI_ADDRCONFIG finds no IPv4 address for a name unless there is one besides 127.0.0.1.
  const ifaddrmsg address = {
      .ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = loopback_index};
  DSEC_TRY(unless_done(
      Request(RTM_NEWADDR, create, address).with(IFA_LOCAL, own).send_on(netlink, "add an address"),
      EEXIST));
  // Nothing leaves the sandbox on a kernel without such rules either.
  const Result<> ruled = keep_other_protocols_unrouted(netlink);
  if (!failed_with(ruled, EOPNOTSUPP) && !failed_with(ruled, EAFNOSUPPORT)) DSEC_TRY(ruled);
  const rtmsg everything = {.rtm_family = AF_INET,
                            .rtm_table = RT_TABLE_LOCAL,
                            .rtm_protocol = RTPROT_STATIC,
                            .rtm_scope = RT_SCOPE_HOST,
                            .rtm_type = RTN_LOCAL};
  return unless_done(Request(RTM_NEWROUTE, create, everything)
                         .with(RTA_OIF, loopback_index)
                         .with(RTA_PREFSRC, own)
                         .send_on(netlink, "add a route"),
                     EEXIST);
}

Place place_of(const Peer& peer) {
  const Result<Fd> netlink = open_here();
  if (!netlink) return {peer, true};
  const bool is_v4 = peer.ip.is_v4();
  const rtmsg query = {.rtm_family = static_cast<uint8_t>(is_v4 ? AF_INET : AF_INET6),
                       .rtm_dst_len = static_cast<uint8_t>(is_v4 ? 32 : 128)};
  Request request(RTM_GETROUTE, 0, query);
  is_v4 ? request.with(RTA_DST, htonl(peer.ip.v4_number())) : request.with(RTA_DST, peer.ip.bytes);
  const Result<int> type = request.send_on(*netlink, "find a route");
  if (type) return {peer, *type != RTN_UNICAST};
  // How the kernel says that there is no way there, as on a host that has only a proxy.
  for (const int number : {ENETUNREACH, EHOSTUNREACH, EACCES, EINVAL, EOPNOTSUPP}) {
    if (failed_with(type, number)) return {peer, false};
  }
  return {peer, true};
}

}  // namespace dsec::egress
