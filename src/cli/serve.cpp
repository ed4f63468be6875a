#include "cli/serve.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "api/native/api.h"
#include "api/sandbox_fusion/run_code.h"
#include "auth/audit_log.h"
#include "auth/quotas.h"
#include "backends/container/container_backend.h"
#include "backends/vm/vm_backend.h"
#include "base/defer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "cli/config.h"
#include "cli/down.h"
#include "cli/fncall/settings.h"
#include "cli/network/settings.h"
#include "cli/node_cache.h"
#include "jail/swap_space.h"
#include "layers/catalog_layers.h"
#include "node/node.h"
#include "service/access.h"

namespace dsec::cli {
namespace {

size_t core_count() { return std::max(1U, std::thread::hardware_concurrency()); }

// Whether it runs is the operator's to say, for the whole host.
Result<> check_ksm() {
  // Before Linux 6.7 a process could not ask for it on behalf of the programs that it starts.
  if (!read_file(AT_FDCWD, "/sys/kernel/mm/ksm/smart_scan"))
    return invalid_request("ksm = true needs Linux 6.7 or later, built with KSM");
  if (trim(read_file(AT_FDCWD, "/sys/kernel/mm/ksm/run").value_or("")) != "1")
    log_warning("no page is merged until /sys/kernel/mm/ksm/run is 1");
  return {};
}

Result<Config> settle_config(const ServeOptions& options) {
  DSEC_ASSIGN(Config config, load_config(options.config));
  if (!options.listen.empty()) config.listen = options.listen;
  if (!options.open_run_code.empty()) config.fncall.open_run_code = options.open_run_code;
  if (!options.store.empty()) config.store = options.store;
  if (!options.cgroup_parent.empty()) config.cgroup_parent = options.cgroup_parent;
  if (config.max_sandboxes == 0) config.max_sandboxes = host_capacity();
  if (config.spawners == 0) config.spawners = static_cast<int64_t>((core_count() + 15) / 16);
  if (config.concurrent_imports == 0) {
    config.concurrent_imports = std::clamp<int64_t>(static_cast<int64_t>(core_count()) / 2, 4, 32);
  }
  if (config.ksm) DSEC_TRY(check_ksm());
  DSEC_TRY(settle_fncall(config.fncall));
  DSEC_TRY(settle_network(config));
  return config;
}

// Before any thread starts, so that all of them leave the signals to `sigwait`.
Result<sigset_t> prepare_process() {
  umask(022);
  // Left to adapt, these follow the largest output that was ever freed, and every thread's arena
  // then keeps twice as much.
  mallopt(M_MMAP_THRESHOLD, 2 * MiB);
  mallopt(M_TRIM_THRESHOLD, 2 * MiB);
  rlimit files{};
  DSEC_TRY(DSEC_SYS("getrlimit", getrlimit(RLIMIT_NOFILE, &files)));
  files.rlim_cur = files.rlim_max;
  DSEC_TRY(DSEC_SYS("setrlimit", setrlimit(RLIMIT_NOFILE, &files)));

  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  DSEC_TRY(DSEC_SYS("block signals", sigprocmask(SIG_BLOCK, &signals, nullptr)));
  if (std::signal(SIGPIPE, SIG_IGN) == SIG_ERR || std::signal(SIGCHLD, SIG_DFL) == SIG_ERR) {
    return system_failure("signal", errno);
  }
  return signals;
}

Result<std::unique_ptr<layers::Catalog>> open_catalog(const node::StateDir& state,
                                                      const Config& config, const std::string& node,
                                                      meta::Store& metadata,
                                                      std::function<void()>& finish_adoption) {
  std::string location = config.store.empty() ? state.file("store") : config.store;
  if (!location.contains("://")) location = std::filesystem::absolute(location);
  const layers::StoreOptions store = {.location = location, .scratch_dir = state.path()};
  layers::Catalog::Options options = {
      .node = node,
      .store = store,
      .merge_under = config.merge_layers_under_kb * static_cast<int64_t>(KiB),
      .concurrent_imports = static_cast<size_t>(config.concurrent_imports),
      .registries = {config.docker_config, config.registry_mirrors, config.insecure_registries},
      .default_registry = config.default_registry};
  if (config.store_settle_seconds >= 0) options.settle_seconds = config.store_settle_seconds;
  const layers::CacheOptions cache = {
      .dir = state.file("cache"),
      .store = store,
      .limit_bytes = config.cache_limit_mb * static_cast<int64_t>(MiB),
      .store_timeout = static_cast<double>(config.store_timeout)};
  auto open_cache = [&] {
    return open_node_cache({state.path(), node, config.cgroup_parent, cache}, finish_adoption);
  };
  return layers::Catalog::open(options, metadata, open_cache);
}

Result<std::unique_ptr<backends::Backend>> open_backend(const node::StateDir& state,
                                                        const Config& config,
                                                        const std::string& node,
                                                        const egress::Settings& network) {
  DSEC_ASSIGN(auto containers,
              backends::open_container_backend(
                  {.state_dir = state.path(),
                   .node = node,
                   .cgroup_parent = config.cgroup_parent,
                   .spawners = static_cast<size_t>(config.spawners),
                   .prepared_cells = static_cast<size_t>(config.prepared_sandboxes),
                   .network = network,
                   .merges_pages = config.ksm}));
  return backends::add_virtual_machines(
      std::move(containers), {state.path(), config.vm, config.density.idle_reclaim_seconds});
}

// Gives the signal that ended it.
Result<int> serve(const node::StateDir& state, const Config& config, const sigset_t& signals) {
  DSEC_ASSIGN(const auto access_store, meta::open_sqlite(state.file("access.db")));
  DSEC_ASSIGN(const auto directory, Directory::open(*access_store));
  DSEC_ASSIGN(const auto audit_log, AuditLog::open(*access_store));
  Quotas quotas(*directory);
  DSEC_ASSIGN(const Authenticator authenticator, Authenticator::open(state.path(), *directory));
  DSEC_ASSIGN(const auto metadata, open_metadata(state));
  node::Records records(*metadata);
  DSEC_ASSIGN(const std::string node_id, records.node_id());

  // Unfinished tasks go with the loops, and refer to these until then.
  std::unique_ptr<layers::Catalog> catalog;
  std::unique_ptr<backends::Backend> backend;
  std::unique_ptr<node::Node> node;
  std::unique_ptr<Access> access;
  WorkerPool access_worker(1);
  WorkerPool json_workers(2);
  WorkerPool build_workers(4);
  Loops loops(std::min<size_t>(core_count(), 32));
  // Before the kernel is touched: a port in use is the usual reason for not starting.
  DSEC_ASSIGN(const auto server, http::Server::bind(loops, config.listen));
  std::unique_ptr<http::Server> open_server;
  egress::Settings network = with_api_ports(config.network, server->urls());
  if (!config.fncall.open_run_code.empty()) {
    DSEC_ASSIGN(open_server, http::Server::bind(loops, config.fncall.open_run_code));
    // Closed to sandboxes as the API is, but not where workers find that.
    network.api_ports = with_api_ports(network, open_server->urls()).api_ports;
  }
  const Defer stop([&] {
    unlink(state.file("server.url").c_str());
    server->stop_accepting();
    if (open_server) open_server->stop_accepting();
    if (node) node->fncalls().shed_calls_with_deadlines();
    loops.stop();
    if (backend) backend->stop_waiting();
    access_worker.stop();
    json_workers.stop();
    build_workers.stop();
    if (catalog) catalog->shut_down();
    if (node) node->shut_down();
    if (backend) backend->shut_down();
  });

  DSEC_TRY(jail::set_up_swap(
      state.path(), {.file_bytes = config.swap_file_mb * MiB, .zram_bytes = config.zram_mb * MiB}));
  std::function<void()> finish_adoption;
  DSEC_ASSIGN(catalog, open_catalog(state, config, node_id, *metadata, finish_adoption));
  DSEC_ASSIGN(backend, open_backend(state, config, node_id, network));
  DSEC_ASSIGN(node, node::Node::open({.version = DSEC_VERSION,
                                      .max_sandboxes = config.max_sandboxes,
                                      .max_queued = static_cast<size_t>(config.max_queued),
                                      .state_dir = state.path(),
                                      .retention = config.retention,
                                      .density = config.density,
                                      .fncall = config.fncall,
                                      .gpu = config.gpu},
                                     loops, records, *catalog, *backend, quotas));
  finish_adoption();
  access = local_access(*directory, *audit_log, quotas, *catalog, access_worker);
  const api::Services services = {*node,
                                  *catalog,
                                  *node,
                                  authenticator,
                                  json_workers,
                                  build_workers,
                                  state.path(),
                                  &layers::image_layers_of(*catalog),
                                  &node->rollouts(),
                                  &node->fncalls(),
                                  &node->desktops(),
                                  access.get()};
  server->start(api::native_handler(services));
  if (open_server) {
    open_server->start(api::sandbox_fusion::open_handler(services));
    log_warning(
        concat("whoever can reach ", join(open_server->urls(), ", "), " can run code there"));
  }
  DSEC_TRY(replace_file(AT_FDCWD, state.file("server.url"), server->urls().at(0) + "\n", 0644));
  log_info(concat("node ", node_id, " serves up to ", config.max_sandboxes, " sandboxes at ",
                  join(server->urls(), ", "), "; the token is in ", state.file("admin.token")));
  return DSEC_SYS("sigwait", sigwaitinfo(&signals, nullptr));
}

}  // namespace

Result<int> run_serve(const ServeOptions& options) {
  if (geteuid() != 0) return permission_denied("dsec serve must run as root");
  DSEC_ASSIGN(const Config config, settle_config(options));
  DSEC_ASSIGN(const sigset_t signals, prepare_process());
  DSEC_ASSIGN(const node::StateDir state, node::StateDir::lock(options.state_dir));
  unlink(state.file("server.url").c_str());
  DSEC_TRY(write_file(AT_FDCWD, state.file("server.pid"), concat(getpid(), "\n")));
  const Defer remove_pid([&] { unlink(state.file("server.pid").c_str()); });

  DSEC_ASSIGN(const int signal, serve(state, config, signals));
  if (signal == SIGINT) {
    log_info("stopping every sandbox");
    DSEC_TRY(take_down(state));
  } else {
    log_info("the server has stopped, and leaves its sandboxes to the next one or to `dsec down`");
  }
  return 0;
}

}  // namespace dsec::cli
