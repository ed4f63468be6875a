#include "cli/serving/settle.h"

#include <algorithm>
#include <thread>

#include "base/file.h"
#include "base/host.h"
#include "base/log.h"
#include "cli/fncall/settings.h"
#include "cli/network/settings.h"
#include "cli/option_values.h"
#include "cli/serving/doors.h"
#include "http/address.h"
#include "model/checks.h"

namespace dsec::cli {
namespace {

// Whether it runs is the operator's to say, for the whole host.
Result<> check_ksm() {
  // Before Linux 6.7 a process could not ask for it on behalf of the programs that it starts.
  if (!read_file(AT_FDCWD, "/sys/kernel/mm/ksm/smart_scan"))
    return invalid_request("ksm = true needs Linux 6.7 or later, built with KSM");
  if (trim(read_file(AT_FDCWD, "/sys/kernel/mm/ksm/run").value_or("")) != "1")
    log_warning("no page is merged until /sys/kernel/mm/ksm/run is 1");
  return {};
}

Result<> settle_machine(Config& config) {
  if (config.max_sandboxes == 0) config.max_sandboxes = host_capacity();
  if (config.spawners == 0) config.spawners = static_cast<int64_t>((core_count() + 15) / 16);
  if (config.concurrent_imports == 0) {
    config.concurrent_imports = std::clamp<int64_t>(static_cast<int64_t>(core_count()) / 2, 4, 32);
  }
  for (const auto& [path, dir] : config.bind_dirs) {
    if (!path.starts_with('/') || !open_dir(AT_FDCWD, path))
      return invalid_request(
          concat("bind_dirs: ", quote(path), " is not the absolute path of a directory"));
  }
  if (config.ksm) DSEC_TRY(check_ksm());
  DSEC_TRY(settle_fncall(config.fncall));
  return settle_network(config);
}

Result<> check_exposure(const Config& config, const std::vector<std::string>& addresses) {
  if (!config.tls_dir.empty() || config.insecure) return {};
  for (const std::string& text : addresses) {
    DSEC_ASSIGN(const http::Address address, http::parse_address(text));
    DSEC_ASSIGN(const bool is_private, http::is_private_to_host(address));
    if (is_private) continue;
    return invalid_request(concat("at ", quote(text),
                                  " tokens would cross the network in the clear; give --tls-dir "
                                  "(see `dsec certs`), or else --insecure"));
  }
  return {};
}

Result<> settle_node(Config& config, const ServeOptions& options) {
  cluster::Settings& own = config.cluster;
  if (!options.advertise.empty()) own.advertise = options.advertise;
  if (!options.name.empty()) own.name = options.name;
  if (!options.pool.empty()) own.pool = options.pool;
  own.burst = own.burst || options.burst;
  DSEC_ASSIGN(const StringMap labels, parse_labels(options.labels));
  for (const auto& [name, value] : labels) own.labels[name] = value;
  if (own.name.empty()) own.name = host_name();
  DSEC_TRY(validate_name("the node's name", own.name));
  DSEC_TRY(validate_name("the pool", own.pool));
  if (own.labels.contains("pool") || own.labels.contains("node"))
    return invalid_request(
        "every node has the labels 'pool' and 'node'; set them with --pool and --name");
  if (own.burst && config.store.empty())
    return invalid_request("a burst node needs the --store of its pool");
  if (!config.fncall.open_run_code.empty())
    return invalid_request("in a cluster, --open-run-code is for the API servers");
  const std::string& reached_at = own.advertise.empty() ? config.listen.front() : own.advertise;
  DSEC_ASSIGN(const http::Address address, http::parse_address(reached_at));
  if (address.host.empty() || address.host == "0.0.0.0" || address.host == "::")
    return invalid_request(concat("API servers cannot reach a node at ", quote(reached_at),
                                  "; give --advertise HOST:PORT"));
  return {};
}

Result<> check_cluster_numbers(const cluster::Settings& settings) {
  using checks::in_range;
  DSEC_TRY(in_range("cluster.watch_seconds", settings.watch_seconds, 0.05, 60));
  DSEC_TRY(in_range("cluster.silent_seconds", settings.silent_seconds, 0.5, 3600));
  DSEC_TRY(in_range("cluster.lost_seconds", settings.lost_seconds, 2, checks::longest_seconds));
  DSEC_TRY(in_range("cluster.cached_seconds", settings.cached_seconds, 3, checks::longest_seconds));
  DSEC_TRY(in_range("cluster.choices", settings.choices, 1, 64));
  return in_range("cluster.burst_above", settings.burst_above, 0, 1);
}

}  // namespace

size_t core_count() { return std::max(1U, std::thread::hardware_concurrency()); }

Result<> settle_etcd(Config& config, const std::vector<std::string>& urls) {
  std::vector<std::string>& members = config.cluster.etcd;
  if (!urls.empty()) members.clear();
  for (const std::string& list : urls) {
    for (const std::string_view url : split(list, ',')) members.emplace_back(trim(url));
  }
  if (members.empty()) return invalid_request("a cluster needs --etcd URL[,URL...]");
  for (const std::string& url : members) {
    DSEC_ASSIGN(const http::Address address, http::parse_url(url));
    if (address.uses_tls || config.insecure || http::is_private_to_host(address).value_or(false))
      continue;
    return invalid_request(concat(
        "on the way to ", quote(url),
        " the admin token would cross the network in the clear; use https, or else --insecure"));
  }
  return {};
}

Result<Config> settle_config(const ServeOptions& options, std::optional<Role> role) {
  DSEC_ASSIGN(Config config, load_config(options.config));
  if (!options.listen.empty()) config.listen = options.listen;
  if (!options.open_run_code.empty()) config.fncall.open_run_code = options.open_run_code;
  if (!options.docker_socket.empty()) config.docker.socket = options.docker_socket;
  if (!options.e2b_listen.empty()) config.e2b.listen = options.e2b_listen;
  if (!options.store.empty()) config.store = options.store;
  if (!options.cgroup_parent.empty()) config.cgroup_parent = options.cgroup_parent;
  if (!options.tls_dir.empty()) config.tls_dir = options.tls_dir;
  config.insecure = config.insecure || options.insecure;
  if (config.listen.empty())
    config.listen = {role == Role::node ? "127.0.0.1:7481" : "127.0.0.1:7480"};
  DSEC_TRY(check_exposure(config, config.listen));
  DSEC_TRY(check_exposure(config, config.e2b.listen));
  DSEC_TRY(check_doors(config, role == Role::node));

  if (role) {
    DSEC_TRY(settle_etcd(config, options.etcd));
    DSEC_TRY(check_cluster_numbers(config.cluster));
  } else if (!options.etcd.empty() || !config.cluster.etcd.empty()) {
    return invalid_request("etcd goes with --role api or --role node");
  }
  if (role == Role::node) {
    DSEC_TRY(settle_node(config, options));
  } else if (options.burst || !options.labels.empty() ||
             !(options.advertise + options.name + options.pool).empty()) {
    return invalid_request("--advertise, --name, --pool, --burst and --label go with --role node");
  }
  if (role != Role::api) DSEC_TRY(settle_machine(config));
  return config;
}

}  // namespace dsec::cli
