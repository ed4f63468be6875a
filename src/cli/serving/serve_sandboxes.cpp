#include <algorithm>

#include "api/cluster/member.h"
#include "auth/quotas.h"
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
#include "cluster/member/membership.h"
#include "cluster/member/placement_book.h"
#include "layers/catalog_layers.h"
#include "service/access.h"
#include "telemetry/traffic.h"

namespace dsec::cli {
namespace {

// Starts the listeners, given the services that every node has.
using Open = std::function<Result<>(Listeners&, Loops&, api::Services)>;

struct Wiring {
  Quotas& quotas;
  const Authenticator& authenticator;
  bool is_member = false;
  Open open;
  std::function<void()> stop_workers;
};

Result<int> run(const node::StateDir& state, const Config& config, Machine& machine,
                const Wiring& wiring, const sigset_t& signals) {
  telemetry::Traffic traffic;
  Budget body_memory(body_memory_bytes(config));
  WorkerPool json_workers(std::clamp<size_t>(core_count() / 8, 2, 16));
  WorkerPool build_workers(4);
  Loops loops(std::min<size_t>(core_count(), 32));
  std::optional<Listeners> bound;
  const Defer stop([&] {
    machine.shut_down(loops, [&] {
      wiring.stop_workers();
      json_workers.stop();
      build_workers.stop();
    });
  });
  // Before the kernel is touched: a port in use is the usual reason for not starting.
  DSEC_ASSIGN(bound,
              Listeners::bind(loops, state, config, wiring.is_member || !config.tls_dir.empty(),
                              wiring.is_member ? cluster::api_certificate_name : ""));
  Listeners& listeners = bound.value();
  const Defer stop_listening([&] { listeners.stop(state); });
  DSEC_TRY(machine.start(config, listeners.guarded_in(config.network), loops, wiring.quotas));

  node::Node& node = machine.node();
  DSEC_TRY(wiring.open(listeners, loops,
                       {.sandboxes = &node,
                        .images = &machine.catalog(),
                        .admin = &node,
                        .authenticator = wiring.authenticator,
                        .json_workers = json_workers,
                        .build_workers = build_workers,
                        .body_memory = body_memory,
                        .scratch_dir = state.path(),
                        .layers = &layers::image_layers_of(machine.catalog()),
                        .rollouts = &node.rollouts(),
                        .fncalls = &node.fncalls(),
                        .desktops = &node.desktops(),
                        .member = &node.member(),
                        .monitor = &node.monitor(),
                        .traffic = &traffic,
                        .version = DSEC_VERSION,
                        .dashboard_urls = listeners.dashboard_urls()}));
  log_info(concat("node ", machine.id(), " serves up to ", config.max_sandboxes, " sandboxes at ",
                  join(listeners.urls(), ", "), "; the token is in ", state.file("admin.token")));
  return DSEC_SYS("sigwait", sigwaitinfo(&signals, nullptr));
}

Task<Result<bool>> has_images_in(Images& images, const Caller& caller) {
  DSEC_CO_ASSIGN(const auto batches, co_await images.list_batches(caller));
  DSEC_CO_ASSIGN(const auto named, co_await images.list(caller));
  co_return !named.empty() || !std::ranges::all_of(batches, &ImportBatch::done);
}

}  // namespace

Result<int> serve_alone(const node::StateDir& state, const Config& config,
                        const sigset_t& signals) {
  DSEC_ASSIGN(const auto store, meta::open_sqlite(state.file("access.db")));
  DSEC_ASSIGN(const auto directory, Directory::open(*store));
  Quotas quotas(*directory);
  DSEC_ASSIGN(const Authenticator authenticator, Authenticator::open(state.path(), *directory));
  DSEC_ASSIGN(const auto machine, Machine::open(state));
  WorkerPool worker(1);
  const auto access = local_access(
      *store, *directory, quotas,
      [&](const Caller& caller) { return has_images_in(machine->catalog(), caller); }, worker);
  const Open open = [&](Listeners& listeners, Loops& /*loops*/, api::Services services) {
    services.access = access.get();
    return listeners.start(state, api::native_handler(services), services);
  };
  return run(state, config, *machine, {quotas, authenticator, false, open, [&] { worker.stop(); }},
             signals);
}

Result<int> serve_as_node(const node::StateDir& state, Config config, const sigset_t& signals) {
  DSEC_ASSIGN(const auto store, open_cluster_store(config));
  cluster::Charter charter;
  DSEC_ASSIGN(const int early_signal, wait_for_etcd(signals, [&]() -> Result<> {
                DSEC_ASSIGN(const std::optional<cluster::Charter> found,
                            cluster::read_charter(*store));
                if (!found)
                  return overloaded("no API server has founded a cluster in that etcd yet");
                charter = *found;
                return {};
              }));
  if (early_signal != 0) return early_signal;
  // Its own may be the same store by another path.
  if (config.store.empty()) config.store = charter.store;
  DSEC_TRY(write_admin_token(state, charter.admin_token));

  const std::string book_path = state.file("placements.db");
  const bool has_served_alone =
      access(state.file("access.db").c_str(), F_OK) == 0 && access(book_path.c_str(), F_OK) != 0;
  DSEC_ASSIGN(const auto book, cluster::PlacementBook::open(book_path, has_served_alone));
  cluster::Replica replica(config.cluster, *store, charter);
  Quotas quotas(replica.directory());
  DSEC_ASSIGN(const auto machine, Machine::open(state));
  cluster::Membership membership(config.cluster, replica, *book, machine->id());
  const auto stop_workers = [&] {
    replica.shut_down();
    book->shut_down();
  };
  const Defer stop(stop_workers);
  DSEC_TRY(membership.follow());

  const Open open = [&](Listeners& listeners, Loops& loops, api::Services services) -> Result<> {
    services.replica = &replica;
    http::Handler for_api_servers = api::member_handler(services, machine->id(), *book, quotas);
    services.serves_only_workers_and_operator = true;
    DSEC_TRY(listeners.start(state, std::move(for_api_servers), services));
    const std::string& advertised = config.cluster.advertise;
    std::string url = advertised.empty()
                          ? listeners.urls().at(0)
                          : concat(config.tls_dir.empty() ? "http://" : "https://", advertised);
    detach(loops.next(), membership.attend(std::move(url), *services.member, *services.sandboxes));
    return {};
  };
  return run(state, config, *machine, {quotas, replica.authenticator(), true, open, stop_workers},
             signals);
}

}  // namespace dsec::cli
