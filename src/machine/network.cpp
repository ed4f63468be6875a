#include "machine/network.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/route.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <bit>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "wire/machine.h"

namespace dsec::machine {
namespace {

constexpr const char* device_name = "eth0";

sockaddr address_of(const char* text) {
  return std::bit_cast<sockaddr>(sockaddr_in{.sin_family = AF_INET, .sin_addr = {inet_addr(text)}});
}

Result<> move_device(pid_t process) {
  DSEC_ASSIGN(
      const Fd netlink,
      DSEC_SYS_FD("open netlink", socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)));
  const struct {
    nlmsghdr header;
    ifinfomsg link;
    rtattr attribute;
    pid_t process;
  } request = {{sizeof request, RTM_SETLINK, NLM_F_REQUEST | NLM_F_ACK},
               {.ifi_index = static_cast<int>(if_nametoindex(device_name))},
               {RTA_LENGTH(sizeof process), IFLA_NET_NS_PID},
               process};
  struct {
    nlmsghdr header;
    nlmsgerr outcome;
  } reply{};
  constexpr std::string_view what = "move the network device";
  DSEC_TRY(DSEC_SYS(what, send(netlink.get(), &request, sizeof request, 0)));
  DSEC_TRY(DSEC_SYS(what, recv(netlink.get(), &reply, sizeof reply, 0)));
  if (reply.outcome.error != 0) return system_failure(what, -reply.outcome.error);
  return {};
}

// A socket stays in the namespace that it was made in.
Result<Fd> socket_beside(pid_t process) {
  DSEC_ASSIGN(const Fd home, open_at(AT_FDCWD, "/proc/self/ns/net", O_RDONLY));
  DSEC_ASSIGN(const Fd away, open_at(AT_FDCWD, concat("/proc/", process, "/ns/net"), O_RDONLY));
  DSEC_TRY(DSEC_SYS("enter the sandbox's network", setns(away.get(), CLONE_NEWNET)));
  Result<Fd> made = DSEC_SYS_FD("socket", socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  DSEC_TRY(DSEC_SYS("leave the sandbox's network", setns(home.get(), CLONE_NEWNET)));
  return made;
}

}  // namespace

Result<> give_network_to(pid_t process) {
  DSEC_TRY(move_device(process));
  DSEC_ASSIGN(const Fd handle, socket_beside(process));
  ifreq device{};
  std::string_view(device_name).copy(device.ifr_name, IFNAMSIZ);
  device.ifr_addr = address_of(wire::machine_address);
  DSEC_TRY(DSEC_SYS("set the address", ioctl(handle.get(), SIOCSIFADDR, &device)));
  device.ifr_netmask = address_of("255.255.255.0");
  DSEC_TRY(DSEC_SYS("set the mask", ioctl(handle.get(), SIOCSIFNETMASK, &device)));
  device.ifr_flags = IFF_UP | IFF_BROADCAST | IFF_MULTICAST;
  DSEC_TRY(DSEC_SYS("bring the network up", ioctl(handle.get(), SIOCSIFFLAGS, &device)));
  rtentry route = {.rt_dst = address_of("0.0.0.0"),
                   .rt_gateway = address_of(wire::machine_router),
                   .rt_genmask = address_of("0.0.0.0"),
                   .rt_flags = RTF_UP | RTF_GATEWAY};
  DSEC_TRY(DSEC_SYS("add a route", ioctl(handle.get(), SIOCADDRT, &route)));
  return {};
}

}  // namespace dsec::machine
