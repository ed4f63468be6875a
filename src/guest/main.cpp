// dsec-guest: PID 1 of a sandbox. wire/inherited.h lists what it starts with.

#include <sys/prctl.h>

#include "guest/dispatcher.h"
#include "guest/privileges.h"
#include "wire/inherited.h"

namespace dsec::guest {
namespace {

Result<> serve() {
  Workload workload;  // first, while the inherited descriptors are the only ones
  DSEC_TRY(protect_guest());
  prctl(PR_SET_NAME, "dsec-guest");
  Poller poller{Fd(wire::inherited::epoll)};
  Children children(poller, workload);
  DSEC_TRY(children.open());
  Defaults defaults;
  const Context context = {poller, workload, children, defaults};
  Dispatcher dispatcher(context, Fd(wire::inherited::listener));
  for (;;) poller.turn();
}

}  // namespace
}  // namespace dsec::guest

int main() {
  // A command could reach this program as /proc/self/exe.
  if (getpid() != 1) return 126;
  return dsec::guest::serve() ? 0 : 1;
}
