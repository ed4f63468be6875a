// The gateway's process: it gives up root, and then serves the server and the sandboxes.

#include <ares.h>
#include <curl/curl.h>
#include <grp.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "egress/process.h"
#include "egress/server/control.h"
#include "jail/ids.h"

namespace dsec::egress {
namespace {

// Above every id that a sandbox has, or owns its namespaces by.
constexpr uid_t gateway_user = jail::first_owner + jail::owner_count;

Result<rlim_t> raise_limit(__rlimit_resource resource) {
  rlimit limit{};
  DSEC_TRY(DSEC_SYS("getrlimit", getrlimit(resource, &limit)));
  limit.rlim_cur = limit.rlim_max;
  DSEC_TRY(DSEC_SYS("setrlimit", setrlimit(resource, &limit)));
  return limit.rlim_max;
}

// The server makes the sockets and programs, so nothing here needs a privilege.
Result<> give_up_root() {
  DSEC_TRY(DSEC_SYS("chdir", chdir("/")));
  // Its death cuts every connection of the node. This needs CAP_SYS_RESOURCE.
  best_effort(write_control(AT_FDCWD, "/proc/self/oom_score_adj", "-900"));
  DSEC_TRY(DSEC_SYS("setgroups", setgroups(0, nullptr)));
  DSEC_TRY(DSEC_SYS("setresgid", setresgid(gateway_user, gateway_user, gateway_user)));
  DSEC_TRY(DSEC_SYS("setresuid", setresuid(gateway_user, gateway_user, gateway_user)));
  DSEC_TRY(DSEC_SYS("forbid new privileges", prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)));
  return {};
}

Result<> prepare_libraries() {
  if (std::signal(SIGPIPE, SIG_IGN) == SIG_ERR) return system_failure("ignore SIGPIPE", errno);
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
      ares_library_init(ARES_LIB_INIT_ALL) != 0)
    return platform_fault("libcurl or c-ares does not start");
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, MiB);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
  return {};
}

Result<Fd> accept_call() {
  return DSEC_SYS_FD("accept a call",
                     accept4(protocol::listener_fd, nullptr, nullptr, SOCK_CLOEXEC));
}

}  // namespace

Result<> run_gateway() {
  prctl(PR_SET_NAME, gateway_name.data());
  DSEC_ASSIGN(const rlim_t descriptors, raise_limit(RLIMIT_NOFILE));
  DSEC_TRY(raise_limit(RLIMIT_NPROC));
  DSEC_TRY(prepare_libraries());
  DSEC_TRY(give_up_root());
  DSEC_ASSIGN(Fd epoll, DSEC_SYS_FD("epoll_create", epoll_create1(EPOLL_CLOEXEC)));
  Switchboard switchboard(std::move(epoll), descriptors);
  Control control(switchboard);
  DSEC_ASSIGN(Fd first_call, accept_call());
  control.serve(first_call);
  first_call.reset();
  if (!control.has_been_greeted()) return platform_fault("the server has sent no settings");

  std::thread([&] {
    log_error(switchboard.run().error().message);
    _exit(1);  // The server starts another.
  }).detach();
  for (;;) {
    if (const Result<Fd> call = accept_call()) {
      control.serve(*call);
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

}  // namespace dsec::egress
