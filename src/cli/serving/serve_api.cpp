#include <algorithm>

#include "base/cores.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "cli/cluster/joining.h"
#include "cli/serving/listeners.h"
#include "cli/serving/machine.h"
#include "cli/serving/roles.h"
#include "cli/serving/settle.h"
#include "cluster/front.h"
#include "http/tls.h"
#include "service/access.h"
#include "telemetry/traffic.h"

namespace dsec::cli {
namespace {

Result<cluster::Charter> charter_from(const Config& config) {
  cluster::Charter wanted = {.admin_token = new_admin_token()};
  if (!config.store.empty()) wanted.store = store_location(config.store);
  if (const std::string& path = config.cluster.admin_token_file; !path.empty()) {
    DSEC_ASSIGN(wanted.admin_token, read_admin_token(path));
  }
  return wanted;
}

}  // namespace

Result<int> serve_api(const node::StateDir& state, const Config& config, const sigset_t& signals) {
  std::shared_ptr<const http::Tls> to_nodes;
  if (!config.tls_dir.empty()) {
    DSEC_ASSIGN(to_nodes, http::Tls::for_calling(http::Tls::Files::in(config.tls_dir)));
  }
  DSEC_ASSIGN(const cluster::Charter wanted, charter_from(config));
  DSEC_ASSIGN(const auto store, open_cluster_store(config));
  cluster::Charter charter;
  DSEC_ASSIGN(const int early_signal, wait_for_etcd(signals, [&]() -> Result<> {
                DSEC_ASSIGN(charter, find_or_found(*store, wanted));
                return {};
              }));
  if (early_signal != 0) return early_signal;
  if (!config.cluster.admin_token_file.empty() && charter.admin_token != wanted.admin_token)
    return invalid_request(
        "the cluster was founded with another admin token than the one in admin_token_file");
  DSEC_TRY(write_admin_token(state, charter.admin_token));

  cluster::Replica replica(config.cluster, *store, charter);
  cluster::Front front(config.cluster, replica, to_nodes);
  const auto access = local_access(
      *store, replica.directory(), front.fleet().quotas(),
      [&front](const Caller& caller) { return front.has_images(caller.project); },
      replica.worker());
  telemetry::Traffic traffic;
  Budget body_memory(body_memory_bytes(config));
  WorkerPool json_workers(std::clamp<size_t>(core_count() / 8, 2, 16));
  Loops loops(std::min<size_t>(core_count(), 32));
  std::optional<Listeners> bound;
  const Defer stop([&] {
    loops.stop();
    json_workers.stop();
    front.shut_down();
  });
  DSEC_TRY(front.start(loops));

  // Only now, so that clients go to another server meanwhile.
  DSEC_ASSIGN(bound, Listeners::bind(loops, state, config, /*has_local=*/!config.tls_dir.empty()));
  Listeners& listeners = bound.value();
  const Defer stop_listening([&] { listeners.stop(state); });
  const api::Services services = {.authenticator = replica.authenticator(),
                                  .json_workers = json_workers,
                                  .build_workers = json_workers,
                                  .body_memory = body_memory,
                                  .access = access.get(),
                                  .replica = &replica,
                                  .front = &front,
                                  .traffic = &traffic,
                                  .version = DSEC_VERSION,
                                  .dashboard_urls = listeners.dashboard_urls()};
  DSEC_TRY(listeners.start(state, api::native_handler(services), services));
  log_info(concat("an API server for ", front.fleet().peers().size(), " nodes is at ",
                  join(listeners.urls(), ", "), "; the token is in ", state.file("admin.token")));
  return DSEC_SYS("sigwait", sigwaitinfo(&signals, nullptr));
}

}  // namespace dsec::cli
