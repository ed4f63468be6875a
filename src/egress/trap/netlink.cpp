#include "egress/trap/netlink.h"

#include <sched.h>
#include <sys/socket.h>

#include <cstdlib>

#include "base/defer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"

namespace dsec::egress::netlink {

Result<Fd> open_here() {
  return DSEC_SYS_FD("open netlink", socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
}

Result<> visit(const Fd& network_namespace, const std::function<Result<>()>& work) {
  DSEC_ASSIGN(const Fd home, open_at(AT_FDCWD, "/proc/thread-self/ns/net", O_RDONLY));
  DSEC_TRY(DSEC_SYS("enter a sandbox's network", setns(network_namespace.get(), CLONE_NEWNET)));
  const Defer leave([&] {
    if (setns(home.get(), CLONE_NEWNET) == 0) return;
    // This thread's later sockets would be the sandbox's. The next server adopts the sandboxes.
    log_error(system_failure("leave a sandbox's network", errno).error().message);
    std::abort();
  });
  return work();
}

Payload& Payload::with_bytes(uint16_t type, std::string_view value) {
  const rtattr head = {static_cast<uint16_t>(RTA_LENGTH(value.size())), type};
  append(bytes_of(head));
  append(value);
  return *this;
}

void Payload::append(std::string_view bytes) {
  bytes_ += bytes;
  bytes_.resize(NLMSG_ALIGN(bytes_.size()));
}

Result<int> Request::send_on(const Fd& netlink, std::string_view what) const {
  const nlmsghdr head = {.nlmsg_len = static_cast<uint32_t>(NLMSG_LENGTH(payload_.bytes().size())),
                         .nlmsg_type = static_cast<uint16_t>(type_),
                         .nlmsg_flags = static_cast<uint16_t>(flags_ | NLM_F_REQUEST)};
  std::string bytes(Payload(head).bytes());
  bytes += payload_.bytes();
  DSEC_TRY(DSEC_SYS(what, send(netlink.get(), bytes.data(), bytes.size(), 0)));
  struct {
    nlmsghdr header;
    union {
      nlmsgerr failure;
      rtmsg route;
    };
  } reply{};
  // The kernel answers within the send.
  DSEC_TRY(DSEC_SYS(what, recv(netlink.get(), &reply, sizeof reply, MSG_DONTWAIT)));
  if (reply.header.nlmsg_type != NLMSG_ERROR) return reply.route.rtm_type;
  if (reply.failure.error != 0) return system_failure(what, -reply.failure.error);
  return RTN_UNSPEC;
}

Result<> unless_done(const Result<int>& result, int if_done) {
  if (result || failed_with(result, if_done)) return {};
  return Failure(result.error());
}

}  // namespace dsec::egress::netlink
