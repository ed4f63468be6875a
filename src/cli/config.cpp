#include "cli/config.h"

#include <sys/resource.h>

#include <toml++/toml.h>
#include <algorithm>
#include <sstream>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "json/json.h"

// Placed by dsec_embed in CMakeLists.txt.
extern "C" const char dsec_languages_begin, dsec_languages_end;

namespace dsec::cli {
namespace {

Result<> read_value(const toml::node& node, std::string& value) {
  if (!node.is_string()) return invalid_request("must be a string");
  value = node.as_string()->get();
  return {};
}

Result<> read_value(const toml::node& node, bool& value) {
  if (!node.is_boolean()) return invalid_request("must be true or false");
  value = node.as_boolean()->get();
  return {};
}

Result<> read_value(const toml::node& node, int64_t& value, int64_t most) {
  value = node.value_exact<int64_t>().value_or(-1);
  if (value < 0 || value > most)
    return invalid_request(concat("must be an integer from 0 to ", most));
  return {};
}

Result<> read_value(const toml::node& node, double& value, double most) {
  value = node.is_number() ? node.value<double>().value_or(-1) : -1;
  if (value >= 0 && value <= most) return {};
  return invalid_request(concat("must be a number from 0 to ", most));
}

Result<> read_value(const toml::node& node, std::vector<std::string>& values) {
  if (!node.is_homogeneous(toml::node_type::string) || !node.is_array()) {
    return invalid_request("must be a list of one or more strings");
  }
  values.clear();
  for (const toml::node& item : *node.as_array()) DSEC_TRY(read_value(item, values.emplace_back()));
  return {};
}

Result<> read_value(const toml::node& node, StringMap& values);
Result<> read_value(const toml::node& node, egress::ServiceSettings& service);
Result<> read_value(const toml::node& node, egress::EndpointSettings& endpoint);

Result<> read_table(const toml::node& node, const auto& read_member) {
  if (!node.is_table()) return invalid_request("must be a table");
  for (const auto& [name, member] : *node.as_table()) {
    const Result<> taken = read_member(name.str(), member);
    if (!taken) return invalid_request(concat("> ", quote(name.str()), " ", taken.error().message));
  }
  return {};
}

template <class T>
Result<> read_map(const toml::node& node, std::map<std::string, T>& values) {
  return read_table(node, [&](std::string_view name, const toml::node& member) {
    return read_value(member, values[std::string(name)]);
  });
}

Result<> read_value(const toml::node& node, StringMap& values) { return read_map(node, values); }

Result<> read_list(const toml::node& node, std::vector<std::string>& values) {
  if (!node.is_array()) return invalid_request("must be a list of strings");
  return node.as_array()->empty() ? Result<>() : read_value(node, values);
}

Result<> read_value(const toml::node& node, egress::ServiceSettings& service) {
  return read_table(node, [&](std::string_view name, const toml::node& member) -> Result<> {
    if (name == "public") return read_list(member, service.public_urls);
    if (name == "domains") return read_list(member, service.domains.emplace());
    if (name == "cidrs") return read_list(member, service.cidrs);
    if (name == "index") return read_value(member, service.index);
    if (name == "mirrors") return read_value(member, service.mirrors);
    if (name == "env") return read_value(member, service.env);
    return invalid_request("is not a setting");
  });
}

Result<> read_value(const toml::node& node, egress::EndpointSettings& endpoint) {
  return read_table(node, [&](std::string_view name, const toml::node& member) -> Result<> {
    if (name == "address") return read_value(member, endpoint.address);
    if (name == "within") return read_list(member, endpoint.within);
    return invalid_request("is not a setting");
  });
}

Result<> read_network(const toml::node& node, Config& config) {
  egress::Settings& network = config.network;
  return read_table(node, [&](std::string_view name, const toml::node& member) -> Result<> {
    if (name == "services") return read_map(member, network.services);
    if (name == "endpoints") return read_map(member, network.endpoints);
    if (name == "detect") return read_value(member, config.detects_services);
    if (name == "open") return read_list(member, network.open);
    if (name == "closed") return read_list(member, network.closed);
    if (name == "resolvers") return read_list(member, network.resolvers);
    if (name == "proxy") return read_value(member, config.proxy.emplace());
    if (name == "no_proxy") return read_list(member, config.no_proxy.emplace());
    if (name == "ca_file") return read_value(member, config.ca_file.emplace());
    if (name == "max_connections") return read_value(member, network.max_connections, 8192);
    return invalid_request("is not a setting");
  });
}

// Changes only the fields that the table has.
template <class Record>
Result<> read_record(const toml::node& node, Record& record) {
  if (!node.is_table()) return invalid_request("must be a table");
  std::ostringstream text;
  text << toml::json_formatter(node);
  json::Document document(text.str(), json::Unknown::refuse);
  json::read(document.root(), record);
  if (!document.status()) return with_context(document.status().error(), "is wrong");
  return {};
}

Result<> read_node_setting(std::string_view name, const toml::node& node, Config& config) {
  auto& [limit_mb, store_mb, hours] = config.retention;
  if (name == "trajectory_limit_mb") return read_value(node, limit_mb, 1'000'000);
  if (name == "trajectory_store_mb") return read_value(node, store_mb, 1'000'000'000);
  if (name == "trajectory_hours") return read_value(node, hours, 1'000'000);
  auto& [reserve, overcommit, idle_seconds] = config.density;
  if (name == "memory_reserve_percent") return read_value(node, reserve, 90);
  if (name == "memory_overcommit") return read_value(node, overcommit, 10'000);
  if (name == "idle_reclaim_seconds") return read_value(node, idle_seconds, 86'400);
  if (name == "ksm") return read_value(node, config.ksm);
  return invalid_request("is not a setting");
}

Result<> read_setting(std::string_view name, const toml::node& node, Config& config) {
  if (name == "listen") return read_value(node, config.listen);
  if (name == "tls_dir") return read_value(node, config.tls_dir);
  if (name == "insecure") return read_value(node, config.insecure);
  if (name == "store") return read_value(node, config.store);
  if (name == "cgroup_parent") return read_value(node, config.cgroup_parent);
  if (name == "client_group") return read_value(node, config.client_group);
  if (name == "log_format") return read_value(node, config.log_format);
  if (name == "log_level") return read_value(node, config.log_level);
  if (name == "metrics_listen") return read_value(node, config.metrics_listen);
  if (name == "dashboard") return read_record(node, config.dashboard);
  if (name == "max_sandboxes") return read_value(node, config.max_sandboxes, 1'000'000);
  if (name == "max_queued") return read_value(node, config.max_queued, 1'000'000);
  if (name == "prepared_sandboxes") return read_value(node, config.prepared_sandboxes, 4096);
  if (name == "spawners") return read_value(node, config.spawners, 256);
  if (name == "swap_file_mb") return read_value(node, config.swap_file_mb, 16'000'000);
  if (name == "zram_mb") return read_value(node, config.zram_mb, 16'000'000);
  if (name == "cache_limit_mb") return read_value(node, config.cache_limit_mb, 1'000'000'000);
  if (name == "store_timeout") return read_value(node, config.store_timeout, 3600);
  if (name == "store_settle_seconds") return read_value(node, config.store_settle_seconds, 600);
  if (name == "merge_layers_under_kb") {
    return read_value(node, config.merge_layers_under_kb, 1'000'000'000);
  }
  if (name == "concurrent_imports") return read_value(node, config.concurrent_imports, 256);
  if (name == "default_registry") return read_value(node, config.default_registry);
  if (name == "docker_config") return read_value(node, config.docker_config);
  if (name == "registry_mirrors") return read_value(node, config.registry_mirrors);
  if (name == "insecure_registries") return read_value(node, config.insecure_registries);
  if (name == "fncall") return read_record(node, config.fncall);
  if (name == "bind_dirs") return read_record(node, config.bind_dirs);
  if (name == "gpu") return read_record(node, config.gpu);
  if (name == "vm") return read_record(node, config.vm);
  if (name == "cluster") return read_record(node, config.cluster);
  if (name == "docker") return read_record(node, config.docker);
  if (name == "e2b") return read_record(node, config.e2b);
  if (name == "network") return read_network(node, config);
  return read_node_setting(name, node, config);
}

}  // namespace

Result<Config> load_config(const std::string& path) {
  Config config;
  const std::string_view languages(&dsec_languages_begin, &dsec_languages_end);
  DSEC_TRY(read_record(toml::parse(languages), config.fncall.languages));
  if (path.empty()) return config;

  DSEC_ASSIGN(const std::string text, read_file(AT_FDCWD, path, MiB));
  auto place = [&](const toml::source_region& source) {
    return concat(quote(path), " line ", source.begin.line);
  };
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    return invalid_request(concat(place(error.source()), ": ", error.description()));
  }
  for (const auto& [name, node] : table) {
    if (const Result<> taken = read_setting(name.str(), node, config); !taken) {
      return invalid_request(
          concat(place(name.source()), ": ", quote(name.str()), " ", taken.error().message));
    }
  }
  return config;
}

int64_t host_capacity() {
  // A sandbox with a command running has three descriptors here and four in the gateway, and a few
  // pids and megabytes.
  constexpr int64_t descriptors_each = 5;
  constexpr int64_t pids_each = 8;
  constexpr int64_t memory_each = 4 * MiB;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const std::string pid_max = read_file(AT_FDCWD, "/proc/sys/kernel/pid_max").value_or("");
  return std::min(
      {static_cast<int64_t>(std::min<rlim_t>(files.rlim_max, INT32_MAX)) / descriptors_each,
       parse_number<int64_t>(trim(pid_max)).value_or(32768) / pids_each,
       sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / memory_each});
}

}  // namespace dsec::cli
