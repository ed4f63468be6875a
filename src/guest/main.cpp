// dsec-guest: PID 1 of a sandbox. wire/inherited.h lists what it starts with.

#include <sys/prctl.h>

#include "guest/dispatcher.h"
#include "guest/privileges.h"
#include "wire/inherited.h"

namespace dsec::guest {
namespace {

Result<> serve(bool is_privileged) {
  Workload workload;  // first, while the inherited descriptors are the only ones
  if (!is_privileged) DSEC_TRY(protect_guest());
  prctl(PR_SET_NAME, "dsec-guest");
  Poller poller{Fd(wire::inherited::epoll)};
  Children children(poller, workload);
  DSEC_TRY(children.open());
  if (is_privileged) children.show_cgroups();
  Defaults defaults;
  const Context context = {poller, workload, children, defaults};
  Dispatcher dispatcher(context, Fd(wire::inherited::listener));
  for (;;) poller.turn();
}

}  // namespace
}  // namespace dsec::guest

int main(int argc, char** argv) {
  // A command could reach this program as /proc/self/exe.
  if (getpid() != 1) return 126;
  const bool is_privileged =
      argc == 2 && std::string_view(argv[1]) == dsec::wire::inherited::privileged_argument;
  return dsec::guest::serve(is_privileged) ? 0 : 1;
}
