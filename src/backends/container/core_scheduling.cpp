#include "backends/container/core_scheduling.h"

#include <sys/prctl.h>

namespace dsec::backends {

void CoreClass::add(pid_t pid) {
  const auto done = std::make_shared<std::promise<void>>();
  keeper_.post([this, pid, done] {
    if (!has_cookie_) {
      has_cookie_ =
          prctl(PR_SCHED_CORE, PR_SCHED_CORE_CREATE, 0, PR_SCHED_CORE_SCOPE_THREAD, 0) == 0;
    }
    if (*has_cookie_)
      prctl(PR_SCHED_CORE, PR_SCHED_CORE_SHARE_TO, pid, PR_SCHED_CORE_SCOPE_THREAD_GROUP, 0);
    done->set_value();
  });
  done->get_future().wait();
}

}  // namespace dsec::backends
