#include "cli/settings/table.h"

#include "cli/settings/config.h"
#include "cli/settings/text_checks.h"

namespace dsec::cli::settings {
namespace {

constexpr double million = 1e6;
constexpr double billion = 1e9;
constexpr double a_year = 366.0 * 24 * 3600;

// clang-format off

Rows dashboard_rows(DashboardSettings& dashboard) {
  return {
      {"enabled", Flag{&dashboard.enabled}, "Whether to serve it"},
      {"listen", List{&dashboard.listen, check_address},
       "Where. Beyond loopback it needs `tls_dir` or `insecure`",
       "`127.0.0.1:7479`, or a free port on loopback if that is taken or the API is not on its "
       "default port"},
  };
}

Rows bind_dir_rows(node::BindDir& dir) {
  return {
      {"writable", Flag{&dir.writable}, "Root inside then writes there as the host's root"},
      {"projects", List{&dir.projects, check_project},
       "The projects that may mount it, with those within them", "all"},
  };
}

Rows service_rows(egress::ServiceSettings& service) {
  return {
      {"public", List{&service.public_urls, check_web_url},
       "The URLs at which its clients look unless told otherwise. For `pypi` and `npm` the first "
       "is the index", "those detected"},
      {"domains", List{&service.domains, check_domain}, "The names that it allows",
       "the hosts of `public`"},
      {"cidrs", List{&service.cidrs, check_ip_range},
       "Addresses that it allows, and that its names may resolve to, even in a closed range"},
      {"index", Text{&service.index, check_web_url_or_none},
       "For `pypi` and `npm`: where the gateway's index fetches from"},
      {"mirrors", Pairs{&service.mirrors, check_mirror},
       "Plain HTTP URLs, each with the URL from which the gateway answers beneath it"},
      {"env", Pairs{&service.env, check_variable},
       "Variables for the commands of a sandbox that has the service"},
  };
}

Rows endpoint_rows(egress::EndpointSettings& endpoint) {
  return {
      {"address", Text{&endpoint.address, check_ip_and_port}, "Where it leads, as `IP:PORT`"},
      {"within", List{&endpoint.within, check_ip_range}, "The ranges to which a job may point it"},
  };
}

Rows network_rows(Config& config) {
  egress::Settings& network = config.network;
  return {
      {"detect", Flag{&config.detects_services},
       "Ask the host's package managers for the services' hosts"},
      {"open", List{&network.open, check_ip_range},
       "Closed ranges to open. A sandbox's rules must still allow them"},
      {"closed", List{&network.closed, check_ip_range}, "Further ranges to close"},
      {"resolvers", List{&network.resolvers, check_resolver},
       "DNS servers, as `IP` or `IP:PORT`", "the host's"},
      {"proxy", Text{&config.proxy, check_proxy},
       "`http://[USER:PASSWORD@]HOST:PORT`, or `\"\"` for none", "`$http_proxy`, `$https_proxy`"},
      {"no_proxy", List{&config.no_proxy}, "Domains and ranges that are reached directly",
       "`$no_proxy`"},
      {"ca_file", Text{&config.ca_file, check_not_empty},
       "Whom the gateway trusts when it fetches from an index or a mirror",
       "`$SSL_CERT_FILE`, or the system's"},
      {"max_connections", Number{&network.max_connections, 1, 8192},
       "Open connections for each sandbox"},
      {"services", tables_of("NAME", &network.services, service_rows),
       "A [service](network.md#services) that rules can name, such as `pypi` or one of your own"},
      {"endpoints", tables_of("NAME", &network.endpoints, endpoint_rows),
       "An [endpoint](network.md#endpoints), such as a model's server. It needs at least one of "
       "these"},
  };
}

Rows warm_rows(std::optional<node::WarmImports>& member) {
  node::WarmImports& warm = member ? *member : member.emplace();
  return {
      {"imports", List{&warm.imports}, "Modules imported ahead for every program"},
      {"imports_if_named", List{&warm.imports_if_named},
       "Modules imported ahead for programs whose text has the name"},
  };
}

Rows language_rows(node::Language& language) {
  return {
      {"source", Text{&language.source}, "The file that gets the code. Required"},
      {"compile", List{&language.compile}, "The command that compiles it, with no shell"},
      {"run", List{&language.run},
       "The command that runs it. Required. `{memory_mb}` and `{stack_kb}` stand for the limits"},
      {"files", Pairs{&language.files}, "More files to place beside the code"},
      {"env", Pairs{&language.env, check_variable}, "More variables"},
      {"check", List{&language.check},
       "A command that exits with 0 if the image has the toolchain"},
      {"package", Text{&language.package}, "What the error says to install if it has not"},
      {"image", Text{&language.image}, "For calls that name none", "`fncall.image`"},
      {"function", Text{&language.function},
       "The language that `judge` uses to call a function of the code"},
      {"gpus", Number{&language.gpus, 0, 256}, "How many GPUs a call takes if it does not say"},
      {"warm", table_of(&language.warm, warm_rows),
       "Keeps [warm interpreters](languages.md#warm-imports), for a `run` that is Python and a "
       "script"},
  };
}

Rows fncall_rows(node::FnCallSettings& fncall) {
  return {
      {"image", Text{&fncall.image}, "For calls that name none"},
      {"max_concurrent", Number{&fncall.max_concurrent, 0, 4096},
       "Calls that run at once. 0 is two for each core, and at least 4"},
      {"max_calls", Number{&fncall.max_calls, 1, million},
       "Calls and judgings, running or waiting"},
      {"idle_seconds", Number{&fncall.idle_seconds, 0, 1e7, Unit::seconds},
       "Until an unused slot goes"},
      {"artifact_cache_mb", Number{&fncall.artifact_cache_mb, 1, million, Unit::mib},
       "For compiled programs, in the server's memory"},
      {"case_cache_mb", Number{&fncall.case_cache_mb, 1, billion, Unit::mib},
       "For the cases of `judge`, in the state directory"},
      {"open_run_code", List{&fncall.open_run_code, check_address},
       "Addresses that serve `/run_code` to anyone, as with `--open-run-code`"},
      {"languages", tables_of("NAME", &fncall.languages, language_rows),
       "Adds a [language](languages.md#adding-and-changing), or changes the named settings of one "
       "that is built in"},
  };
}

Rows gpu_rows(gpu::Settings& gpu) {
  return {
      {"cdi_dirs", List{&gpu.cdi_dirs}, "Where to look for CDI specs"},
      {"driver_root", Text{&gpu.driver_root},
       "Where to look for NVIDIA's driver if no spec has a GPU"},
  };
}

Rows vm_rows(backends::VmSettings& vm) {
  return {
      {"bundle", Text{&vm.bundle}, "The kernel bundle. It is looked up at each create"},
      {"accelerator", one_of(&vm.accelerator), "`auto` is KVM if a trial machine boots on it"},
      {"layer_device", one_of(&vm.layer_device),
       "With `blk` each microVM caches layers for itself, and has 11 at most"},
      {"templates", Number{&vm.templates, 0, million},
       "Booted microVMs to keep, from which others start. With 0 every one boots"},
  };
}

Rows cluster_rows(cluster::Settings& cluster) {
  return {
      {"etcd", List{&cluster.etcd, check_etcd_url}, "The URLs of etcd's members"},
      {"prefix", Text{&cluster.prefix}, "The start of this cluster's keys there"},
      {"cached_seconds", Number{&cluster.cached_seconds, 3, a_year, Unit::seconds},
       "How long tokens are accepted while etcd is away. Give it to both roles"},
      {"lost_seconds", Number{&cluster.lost_seconds, 2, a_year, Unit::seconds},
       "The silence after which a node is lost, with its sandboxes. Give it to both roles"},
      {"advertise", Text{&cluster.advertise, check_address_or_none},
       "Of a node: where API servers reach it", "where it listens"},
      {"name", Text{&cluster.name}, "Of a node: its name", "the host's"},
      {"pool", Text{&cluster.pool, check_short_name}, "Of a node: its pool"},
      {"burst", Flag{&cluster.burst},
       "Of a node: it takes only overflow, and has its pool's own `store`"},
      {"labels", Pairs{&cluster.labels, check_node_label},
       "Of a node: what creates can choose it by"},
      {"admin_token_file", Text{&cluster.admin_token_file},
       "Of an API server: the token to found the cluster with", "a random token"},
      {"watch_seconds", Number{&cluster.watch_seconds, 0.05, 60, Unit::seconds},
       "Of an API server: how often it asks each node how it is"},
      {"silent_seconds", Number{&cluster.silent_seconds, 0.5, 3600, Unit::seconds},
       "Of an API server: the silence after which calls to a node fail"},
      {"choices", Number{&cluster.choices, 1, 64},
       "Of an API server: how many nodes it compares for each sandbox"},
      {"burst_above", Number{&cluster.burst_above, 0, 1},
       "Of an API server: the share of a pool in use from which burst nodes get work"},
  };
}

Rows service_rule_rows(ServiceRule& rule) {
  return {
      {"allow", Flag{&rule.allow}, "`false` denies its names, whatever else allows them"},
      {"deny_packages", List{&rule.deny_packages}, "For `pypi` and `npm`: packages to hide"},
      {"before", Text{&rule.before, check_date},
       "For `pypi` and `npm`: a date or a time, whose later releases are hidden"},
  };
}

Rows network_rule_rows(NetworkRules& rules) {
  return {
      {"domains", List{&rules.domains, check_domain}, "Names to allow, as `[*.]NAME[:PORTS]`"},
      {"cidrs", List{&rules.cidrs, check_ip_range},
       "Addresses to allow, as `ADDRESS[/BITS][:PORTS]`"},
      {"internet", Flag{&rules.internet}, "Allow every public name and address"},
      {"services", tables_of("NAME", &rules.services, service_rule_rows),
       "Allows a service or an endpoint"},
  };
}

Setting door_defaults(api::DoorDefaults& door) {
  auto rows = [&door]() -> Rows {
    return {
        {"backend", one_of(&door.backend, {"container", "microvm"}), "The kind of sandbox"},
        {"memory_limit_mb", Number{&door.memory_limit_mb, 8, 16 << 20, Unit::mib}, "Its memory"},
        {"cpu_cores_limit", Number{&door.cpu_cores_limit, 0.01, 4096}, "Its CPUs"},
        {"disk_limit_mb", Number{&door.disk_limit_mb, 8, 1 << 20, Unit::mib}, "Its writable layer"},
        {"pids_limit", Number{&door.pids_limit, 4, 1 << 20}, "Its processes and threads"},
        {"network", table_of(&door.network, network_rule_rows),
         "The [rules](network.md#rules) of its sandboxes and builds. By default they reach nothing"},
    };
  };
  return {"defaults", Table{rows}, "What a sandbox gets where its client says nothing"};
}

Rows docker_rows(api::docker::Settings& docker) {
  return {
      {"socket", Text{&docker.socket}, "The path of a socket to serve it at, with mode 0600"},
      {"socket_group", Text{&docker.socket_group}, "Gives the socket to this group, with mode 0660"},
      {"project", Text{&docker.project, check_project}, "Where whoever opens the socket acts"},
      {"listen", List{&docker.listen, check_address}, "TCP addresses, which need `tls_dir`"},
      {"idle_seconds", Number{&docker.idle_seconds, 0.001, a_year, Unit::seconds},
       "Removes a container that has had no call or exec for this long", "never"},
      {"publish_address", Text{&docker.publish_address, check_ip}, "Where `-p` listens"},
      door_defaults(docker.defaults),
  };
}

Rows e2b_rows(api::e2b::Settings& e2b) {
  return {
      {"listen", List{&e2b.listen, check_address},
       "Where to serve it. Beyond loopback it needs `tls_dir` or `insecure`"},
      {"base_image", Text{&e2b.base_image, check_not_empty},
       "The image that the template `base` stands for"},
      {"image_key", Text{&e2b.image_key},
       "The key of a create's metadata that names an image in its place, or `\"\"` for none"},
      {"domain", Text{&e2b.domain}, "What follows `PORT-ID.` in a port's host",
       "the host that the client called"},
      {"public_ports", Flag{&e2b.public_ports},
       "With `false`, every port's host needs the traffic token"},
      door_defaults(e2b.defaults),
  };
}

Rows server_rows(Config& config) {
  return {
      {"listen", List{&config.listen, check_address},
       "Where to take calls, as `HOST:PORT` or `unix:PATH`. Port 0 picks a free one",
       "`127.0.0.1:7480`, and port 7481 for a node"},
      {"tls_dir", Text{&config.tls_dir},
       "TCP listeners speak [TLS](cluster.md#tls), with this folder's certificate"},
      {"insecure", Flag{&config.insecure}, "Without `tls_dir`, allows addresses beyond loopback"},
      {"client_group", Text{&config.client_group},
       "Its members may read `admin.token`, and so use this server without sudo", "root alone"},
      {"log_format", one_of(&config.log_format, {"text", "json"}), "How the log is written"},
      {"log_level", one_of(&config.log_level, {"debug", "info", "warning", "error"}),
       "The least that is logged. `debug` logs every request"},
      {"metrics_listen", List{&config.metrics_listen, check_address},
       "Addresses that serve `/metrics`, `/v1/health` and `/v1/ready` with no token"},
  };
}

Rows sandbox_rows(Config& config) {
  node::DensitySettings& density = config.density;
  node::RetentionSettings& retention = config.retention;
  return {
      {"cgroup_parent", Text{&config.cgroup_parent},
       "The cgroup that holds all sandboxes and helpers", "the server's own"},
      {"max_sandboxes", Number{&config.max_sandboxes, 0, million},
       "The most at once. 0 is what the host's descriptors, pids and memory allow"},
      {"max_queued", Number{&config.max_queued, 0, million},
       "Creates that may wait for a place. Further ones get `overloaded`"},
      {"body_memory_mb", Number{&config.body_memory_mb, 0, 16 * million, Unit::mib},
       "What the [large JSON bodies](limits.md#requests) of calls under way may add up to. A call takes several times its body's size. 0 is an "
       "eighth of the host's memory"},
      {"prepared_sandboxes", Number{&config.prepared_sandboxes, 0, 4096},
       "Kept ready, to make creates faster. Up to half are made whole, for creates that repeat"},
      {"spawners", Number{&config.spawners, 0, 256},
       "Processes that start sandboxes. 0 is one for every 16 cores"},
      {"disks", one_of(&config.disks, {"ext4", "directory"}),
       "What holds a container's changes. A [directory](density.md#directory-disks) costs less, "
       "and its limit is soft"},
      {"memory_reserve_percent", Number{&density.memory_reserve_percent, 0, 90},
       "The share of memory that [admission](density.md#admission) leaves available"},
      {"memory_overcommit", Number{&density.memory_overcommit, 0, 10'000},
       "The most that memory limits may add up to, as a multiple of the memory. 0 is no bound"},
      {"idle_reclaim_seconds", Number{&density.idle_reclaim_seconds, 0, 86'400, Unit::seconds},
       "The idle time before a sandbox's memory is [taken](density.md#idle-reclaim). 0 is never"},
      {"ksm", Flag{&config.ksm}, "Lets the kernel merge sandboxes' identical pages"},
      {"swap_file_mb", Number{&config.swap_file_mb, 0, 16 * million, Unit::mib},
       "A [swap file](pausing.md#swap) to add to the host, for paused sandboxes"},
      {"zram_mb", Number{&config.zram_mb, 0, 16 * million, Unit::mib},
       "Compressed swap to add to the host, which is used first"},
      {"trajectory_limit_mb", Number{&retention.trajectory_limit_mb, 0, million, Unit::mib},
       "Beyond it a sandbox's [steps](trajectories.md#limits-and-retention) keep little content"},
      {"trajectory_store_mb", Number{&retention.trajectory_store_mb, 0, billion, Unit::mib},
       "Beyond it the oldest trajectories of ended sandboxes are removed"},
      {"trajectory_hours", Number{&retention.trajectory_hours, 0, million, Unit::hours},
       "How long an ended sandbox's trajectory is kept"},
  };
}

Rows image_rows(Config& config) {
  return {
      {"store", Text{&config.store, check_store},
       "Where images are [kept](stores.md): a directory or `s3://BUCKET[/PREFIX]`",
       "`store` in the state directory"},
      {"store_timeout", Number{&config.store_timeout, 0, 3600, Unit::seconds},
       "How long a read of a layer is retried before it fails"},
      {"store_settle_seconds", Number{&config.store_settle_seconds, 0, 600, Unit::seconds},
       "How long the store may show old state", "by the kind of store"},
      {"cache_limit_mb", Number{&config.cache_limit_mb, 0, billion, Unit::mib},
       "The [cache of layers](loading.md). 0 is half of the state directory's disk"},
      {"merge_layers_under_kb", Number{&config.merge_layers_under_kb, 0, billion, Unit::kib},
       "Adjacent layers smaller than this are [mounted as one](images.md)"},
      {"concurrent_imports", Number{&config.concurrent_imports, 0, 256},
       "Images that batches import at once. 0 goes by the number of cores"},
      {"default_registry", Text{&config.default_registry, check_registry_host},
       "The [registry](registries.md) for a create of an unknown image whose name has no host"},
      {"docker_config", Text{&config.docker_config},
       "The `config.json` with the credentials for registries", "where Docker looks"},
      {"registry_mirrors", List{&config.registry_mirrors},
       "Each is `REGISTRY=URL`, or a URL for Docker Hub. They are tried in order"},
      {"insecure_registries", List{&config.insecure_registries},
       "Each is a `HOST[:PORT]` whose certificate is not checked, and that may use plain HTTP"},
  };
}

Rows table_rows(Config& config) {
  return {
      {"dashboard", table_of(&config.dashboard, dashboard_rows), "The [dashboard](dashboard.md)"},
      {"network", table_of(&config, network_rows),
       "What sandboxes can be allowed to [reach](network.md#the-operators-settings)"},
      {"fncall", table_of(&config.fncall, fncall_rows), "[Short runs](fncall.md), and judging"},
      {"gpu", table_of(&config.gpu, gpu_rows),
       "Where [GPUs](gpus.md#where-they-come-from) come from"},
      {"vm", table_of(&config.vm, vm_rows), "[MicroVMs](microvms.md) and [full VMs](fullvms.md)"},
      {"cluster", table_of(&config.cluster, cluster_rows),
       "For a server with a `--role` in a [cluster](cluster.md)"},
      {"docker", table_of(&config.docker, docker_rows),
       "[Docker's API](integrations/docker.md). In a cluster it is for the API servers"},
      {"e2b", table_of(&config.e2b, e2b_rows),
       "[E2B's API](integrations/e2b.md). In a cluster it is for the API servers"},
      {"bind_dirs", tables_of("/DIR", &config.bind_dirs, bind_dir_rows),
       "A directory of the host that sandboxes may [mount](integrations/docker.md#bind-mounts)"},
  };
}

// clang-format on

}  // namespace

Rows rows_of(Config& config) {
  Rows all;
  for (const auto part : {server_rows, sandbox_rows, image_rows, table_rows}) {
    for (Setting& setting : part(config)) all.push_back(std::move(setting));
  }
  return all;
}

Tables language_tables(Config& config) {
  return tables_of("NAME", &config.fncall.languages, language_rows);
}

}  // namespace dsec::cli::settings
