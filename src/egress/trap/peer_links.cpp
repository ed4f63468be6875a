#include "egress/trap/peer_links.h"

#include <net/if.h>
#include <netinet/in.h>

#include <linux/ip.h>
#include <linux/veth.h>

#include <array>

#include "base/text.h"
#include "egress/trap/layout.h"
#include "egress/trap/netlink.h"

namespace dsec::egress {
namespace {

using netlink::Payload;

// Both ends have it, so that they need no ARP, whose table all of the host's namespaces share.
constexpr std::array<uint8_t, 6> hardware_address = {0x02, 0, 0, 0, 0, 1};
// Above those of the tunnel devices that a kernel may put in every namespace.
constexpr int first_link_index = 100;

int index_toward(const LinkEnd& far) { return first_link_index + far.number; }
uint32_t address_of(const LinkEnd& member) { return htonl(group_network + member.number); }

Result<> send_in(const LinkEnd& member, const netlink::Request& request, std::string_view what) {
  return netlink::visit(member.network_namespace, [&]() -> Result<> {
    DSEC_ASSIGN(const Fd routing, netlink::open_here());
    DSEC_TRY(request.send_on(routing, what));
    return {};
  });
}

Payload device_toward(const LinkEnd& far) {
  const ifinfomsg device = {.ifi_index = index_toward(far)};
  return Payload(device)
      .with_bytes(IFLA_IFNAME, concat("peer", int{far.number}) + '\0')
      .with(IFLA_ADDRESS, hardware_address);
}

Result<> open_toward(const LinkEnd& near, const LinkEnd& far) {
  // A namespace inherits the host's settings, and a member must not carry one network to another.
  const Payload settings = Payload().with(IPV4_DEVCONF_FORWARDING, uint32_t{0});
  const Payload for_ipv4 = Payload().with_bytes(IFLA_INET_CONF, settings.bytes());
  constexpr unsigned flags = IFF_UP | IFF_NOARP;
  Payload up(ifinfomsg{.ifi_index = index_toward(far), .ifi_flags = flags, .ifi_change = flags});
  up.with_bytes(IFLA_AF_SPEC, Payload().with_bytes(AF_INET, for_ipv4.bytes()).bytes());
  DSEC_TRY(send_in(near, {RTM_SETLINK, NLM_F_ACK, up}, "raise a link"));
  // In the table where every other address is routed into loopback.
  const rtmsg direct = {.rtm_family = AF_INET,
                        .rtm_dst_len = 32,
                        .rtm_table = RT_TABLE_LOCAL,
                        .rtm_protocol = RTPROT_STATIC,
                        .rtm_scope = RT_SCOPE_LINK,
                        .rtm_type = RTN_UNICAST};
  netlink::Request route(RTM_NEWROUTE, netlink::create, direct);
  route.with(RTA_DST, address_of(far))
      .with(RTA_OIF, index_toward(far))
      .with(RTA_PREFSRC, address_of(near));
  return send_in(near, route, "add a route to a member");
}

}  // namespace

Result<> give_group_address(const LinkEnd& member) {
  const ifaddrmsg address = {
      .ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = loopback_index};
  netlink::Request request(RTM_NEWADDR, netlink::create, address);
  return send_in(member, request.with(IFA_LOCAL, address_of(member)), "add a member's address");
}

Result<> link_members(const LinkEnd& one, const LinkEnd& other) {
  const Payload far_end = device_toward(one).with(IFLA_NET_NS_FD, other.network_namespace.get());
  const Payload kind =
      Payload()
          .with_bytes(IFLA_INFO_KIND, "veth")
          .with_bytes(IFLA_INFO_DATA,
                      Payload().with_bytes(VETH_INFO_PEER, far_end.bytes()).bytes());
  const Payload pair = device_toward(other).with_bytes(IFLA_LINKINFO, kind.bytes());
  DSEC_TRY(send_in(one, {RTM_NEWLINK, netlink::create, pair}, "make a veth pair"));
  DSEC_TRY(open_toward(one, other));
  return open_toward(other, one);
}

}  // namespace dsec::egress
