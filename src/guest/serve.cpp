#include "guest/serve.h"

#include <sys/prctl.h>

#include "guest/dispatcher.h"
#include "guest/privileges.h"
#include "wire/inherited.h"

namespace dsec::guest {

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

}  // namespace dsec::guest
