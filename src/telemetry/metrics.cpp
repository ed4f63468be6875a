#include "telemetry/metrics.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "telemetry/exposition.h"

namespace dsec::telemetry {
namespace {

double one_if(bool is_so) { return is_so ? 1 : 0; }

double seconds_in(const timeval& time) {
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
}

void add_process(Exposition& out) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  out.counter("process_cpu_seconds_total", "CPU time of the server.")
      .add(seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime));
  const std::string pages = read_file(AT_FDCWD, "/proc/self/statm").value_or("0 0");
  out.gauge("process_resident_memory_bytes", "Memory of the server.")
      .add(parse_number<int64_t>(split(pages, ' ').at(1)).value_or(0) * sysconf(_SC_PAGESIZE));
}

void add_traffic(Exposition& out, const Traffic& traffic) {
  out.counter("dsec_requests_total", "Requests to the native API.");
  traffic.visit([&](const std::string& name, const Traffic::Route& route) {
    out.add_each("status", route.by_status(), {{"route", name}});
  });
  out.histogram("dsec_request_seconds", "Time to the end of a reply, with any command's own.");
  traffic.visit([&](const std::string& name, const Traffic::Route& route) {
    if (const Latencies taken = route.latencies(); !taken.counts.empty())
      out.add(taken, {{"route", name}});
  });
  out.counter("dsec_errors_total", "Errors that this server raised or passed on.");
  for (const Cause cause : {Cause::platform, Cause::sandbox, Cause::caller})
    out.add_each("code", traffic.errors_caused_by(cause), {{"cause", std::string(name_of(cause))}});
}

void add_activity(Exposition& out, const Activity& activity) {
  out.counter("dsec_creates_total", "Sandboxes made, forks included.")
      .add_each("backend", activity.creates);
  out.counter("dsec_failed_creates_total", "Creates and forks that raised an error.")
      .add_each("code", activity.failed_creates);
  out.counter("dsec_ends_total", "Sandboxes removed.").add_each("reason", activity.ends);
  out.counter("dsec_commands_total", "Execs and shell commands.")
      .add_each("outcome", activity.commands);
  out.counter("dsec_fncalls_total", "FnCalls and judgings.").add_each("outcome", activity.fncalls);
  out.counter("dsec_grades_total", "Grades.").add_each("outcome", activity.grades);
  out.counter("dsec_faults_total", "Those calls that the platform failed, but for overload.")
      .add(activity.faults);
  out.counter("dsec_reclaimed_bytes_total", "Memory taken from paused and idle sandboxes.")
      .add(activity.reclaimed_bytes);
  out.histogram("dsec_create_seconds", "Time of a create or a fork, with its wait for room.")
      .add(activity.create_latency);
  out.histogram("dsec_command_delay_seconds", "What the node adds to a command's own time.")
      .add(activity.command_delay);
  out.histogram("dsec_fncall_delay_seconds", "What the node adds to an FnCall's own time.")
      .add(activity.fncall_delay);
}

void add_cache(Exposition& out, const CacheUse& cache) {
  out.gauge("dsec_cache_bytes", "Size of the cache of layers.").add(cache.bytes);
  out.gauge("dsec_cache_limit_bytes", "Its limit.").add(cache.limit_bytes);
  out.counter("dsec_cache_layers_total", "Layers of images that came into use.")
      .add_each("result", {{"hit", cache.layer_hits}, {"miss", cache.layer_misses}});
  out.counter("dsec_cache_reads_total", "Chunks read from layers that are not whole.")
      .add_each("result", {{"hit", cache.read_hits}, {"miss", cache.read_misses}});
  out.counter("dsec_cache_fetched_bytes_total", "File contents fetched, uncompressed.")
      .add(cache.fetched_bytes);
}

}  // namespace

std::string server_metrics(std::string_view version, std::string_view role, bool is_ready,
                           const Traffic& traffic) {
  Exposition out;
  out.gauge("dsec_info", "The server's release and role.")
      .add(1.0, {{"version", std::string(version)}, {"role", std::string(role)}});
  out.gauge("dsec_ready", "Whether /v1/ready succeeds.").add(one_if(is_ready));
  add_process(out);
  add_traffic(out, traffic);
  return out.text();
}

std::string node_metrics(const NodeStatus& status, const Stats& stats) {
  Exposition out;
  out.gauge("dsec_sandboxes", "Sandboxes on the node.").add_each("state", stats.sandboxes);
  out.gauge("dsec_capacity", "The most sandboxes that it admits.").add(status.capacity);
  out.gauge("dsec_queued", "Creates that wait for room.").add(status.queued);
  out.gauge("dsec_memory_bytes", "Memory that all sandboxes share.").add(status.memory_bytes);
  out.gauge("dsec_memory_available_bytes", "The part that is free or page cache.")
      .add(status.available_bytes);
  out.gauge("dsec_memory_used_bytes", "Memory that is charged to sandboxes.")
      .add(stats.memory.used_bytes);
  out.gauge("dsec_memory_saved_bytes", "How much more they would use without each.")
      .add_each("by", {{"sharing", stats.memory.shared_bytes},
                       {"reclaim", stats.memory.reclaimed_bytes}});
  add_activity(out, stats.activity);
  add_cache(out, stats.cache);
  return out.text();
}

std::string fleet_metrics(const std::vector<NodeInfo>& nodes) {
  Counts by_state = {{"cordoned", 0}};
  for (const std::string_view state : names_of(NodeState{})) by_state.emplace(state, 0);
  for (const NodeInfo& node : nodes) {
    const bool is_cordoned = node.cordoned && node.state == NodeState::ready;
    ++by_state[std::string(is_cordoned ? "cordoned" : name_of(node.state))];
  }
  return Exposition()
      .gauge("dsec_nodes", "Nodes, as this API server sees them.")
      .add_each("state", by_state)
      .text();
}

std::string etcd_metrics(bool is_in_touch) {
  return Exposition()
      .gauge("dsec_etcd_in_touch", "Whether the server's copy of etcd is current.")
      .add(one_if(is_in_touch))
      .text();
}

}  // namespace dsec::telemetry
