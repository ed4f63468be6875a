#pragma once

#include "base/error.h"
#include "model/fields.h"
#include "model/fullvm.h"
#include "model/gpu.h"
#include "model/group.h"
#include "model/main_process.h"
#include "model/network.h"
#include "model/protection.h"

namespace dsec {

enum class Qos : uint8_t { best_effort, latency_sensitive };
constexpr auto names_of(Qos /*tag*/) {
  return std::to_array<std::string_view>({"best_effort", "latency_sensitive"});
}

enum class BackendKind : uint8_t { container, microvm, fullvm };
constexpr auto names_of(BackendKind /*tag*/) {
  return std::to_array<std::string_view>({"container", "microvm", "fullvm"});
}

// A stopped sandbox has no processes and still has its disk.
enum class SandboxState : uint8_t { created, running, paused, stopped, removed };
constexpr auto names_of(SandboxState /*tag*/) {
  return std::to_array<std::string_view>({"created", "running", "paused", "stopped", "removed"});
}

// A file or directory of the node, from beneath one that its operator has listed.
struct BindMount {
  std::string source;
  std::string target;
  bool writable = false;

  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("target", self.target);
    visit("writable", self.writable);
  }
};

struct SandboxSpec {
  std::string container_image;
  std::optional<std::string> workspace;
  std::vector<std::string> toolkits;
  int64_t memory_limit_mb = 2048;
  double cpu_cores_limit = 2;
  int64_t disk_limit_mb = 8192;
  int64_t pids_limit = 1024;
  std::optional<int64_t> shm_size_mb;  // unset: 64, or half the memory limit if that is less
  std::optional<double> ttl_running_stop = 1800;  // idle seconds; null: never
  std::optional<double> max_lifetime;
  std::map<std::string, bool> network_rules;  // services by name: the short form of `network`
  std::optional<NetworkRules> network;
  ProtectedPaths protected_paths;
  std::optional<std::string> init_user;  // unset: the image's USER
  std::optional<std::string> workdir;    // unset: the image's WORKDIR
  StringMap env;
  StringMap labels;
  std::optional<std::string> job;
  Qos qos = Qos::best_effort;
  bool entrypoint = false;  // run the image's ENTRYPOINT and CMD as the process "main"
  std::vector<std::string> main_command;   // or run this
  std::vector<std::string> ready_command;  // the create returns once this exits with 0
  bool record_trajectory = true;
  std::optional<GpuRequest> gpus;
  BackendKind backend = BackendKind::container;
  std::optional<FullVmSpec> fullvm;
  StringMap node_labels;  // in a cluster, its node must have all of these
  std::vector<BindMount> mounts;
  std::optional<GroupSpec> group;
  std::optional<MainOptions> main;
  // At `max_lifetime` it is paused and not ended, and then has this many seconds more.
  std::optional<double> pause_at_lifetime;

  static void fields(auto& self, auto&& visit) {
    visit("container_image", self.container_image);
    visit("workspace", self.workspace);
    visit("toolkits", self.toolkits);
    visit("memory_limit_mb", self.memory_limit_mb);
    visit("cpu_cores_limit", self.cpu_cores_limit);
    visit("disk_limit_mb", self.disk_limit_mb);
    visit("pids_limit", self.pids_limit);
    visit("shm_size_mb", self.shm_size_mb);
    visit("ttl_running_stop", self.ttl_running_stop);
    visit("max_lifetime", self.max_lifetime);
    visit("network_rules", self.network_rules);
    visit("network", self.network);
    visit("protected_paths", self.protected_paths);
    visit("init_user", self.init_user);
    visit("workdir", self.workdir);
    visit("env", self.env);
    visit("labels", self.labels);
    visit("job", self.job);
    visit("qos", self.qos);
    visit("entrypoint", self.entrypoint);
    visit("main_command", self.main_command);
    visit("ready_command", self.ready_command);
    visit("record_trajectory", self.record_trajectory);
    visit("gpus", self.gpus);
    visit("backend", self.backend);
    visit("fullvm", self.fullvm);
    visit("node_labels", self.node_labels);
    visit("mounts", self.mounts);
    visit("group", self.group);
    visit("main", self.main);
    visit("pause_at_lifetime", self.pause_at_lifetime);
  }
};

// An API server's terms for a create that other nodes could take. A node that refuses it, as
// overloaded, refuses that key and turn again, so that it is safe to go elsewhere.
struct Offer {
  int64_t turn = 0;
  double patience = 0;        // seconds to wait for room
  bool only_repeats = false;  // it is refused unless its key has made sandboxes here

  static void fields(auto& self, auto&& visit) {
    visit("turn", self.turn);
    visit("patience", self.patience);
    visit("only_repeats", self.only_repeats);
  }
};

// Makes `count` sandboxes or none.
struct CreateRequest {
  SandboxSpec spec;
  int64_t count = 1;
  double timeout = 120;                   // seconds, for admission and the ready check together
  std::optional<std::string> request_id;  // the caller's name for this call, to cancel it by
  std::optional<std::string> key;         // a repeat gives the same sandboxes
  std::optional<Offer> offer;             // not a field, since no client may set it

  static void fields(auto& self, auto&& visit) {
    visit("spec", self.spec);
    visit("count", self.count);
    visit("timeout", self.timeout);
    visit("request_id", self.request_id);
    visit("key", self.key);
  }
};

struct PackRequest {
  std::string name;
  std::vector<std::string> exclude;  // globs of absolute paths, whose changes are left out

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("exclude", self.exclude);
  }
};

// Makes `count` copies or none. The first four fields are those of a create.
struct ForkRequest {
  int64_t count = 1;
  double timeout = 120;
  std::optional<std::string> request_id;
  std::optional<std::string> key;
  bool bare = false;  // with no job, labels, lifetime, entrypoint or ready check

  static void fields(auto& self, auto&& visit) {
    visit("count", self.count);
    visit("timeout", self.timeout);
    visit("request_id", self.request_id);
    visit("key", self.key);
    visit("bare", self.bare);
  }
};

struct SandboxUsage {
  double cpu_seconds = 0;
  int64_t memory_bytes = 0;  // with the page cache that is charged to it
  int64_t cache_bytes = 0;   // that page cache
  int64_t swapped_bytes = 0;
  int64_t disk_bytes = 0;
  int64_t pids = 0;

  static void fields(auto& self, auto&& visit) {
    visit("cpu_seconds", self.cpu_seconds);
    visit("memory_bytes", self.memory_bytes);
    visit("cache_bytes", self.cache_bytes);
    visit("swapped_bytes", self.swapped_bytes);
    visit("disk_bytes", self.disk_bytes);
    visit("pids", self.pids);
  }
};

struct SandboxInfo {
  std::string id;
  std::string node;
  std::string backend;
  SandboxState state = SandboxState::created;
  std::optional<EndReason> end_reason;
  double created_at = 0;  // Unix seconds
  std::optional<double> ended_at;
  std::vector<std::string> image_digests;  // base, workspace, toolkits
  SandboxSpec spec;                        // with the defaults filled in
  std::vector<std::string> warnings;
  std::optional<std::string> forked_from;
  double extended_seconds = 0;             // added to max_lifetime
  std::optional<SandboxUsage> usage;       // measured on request, until it ends
  std::vector<std::string> gpus;           // the names of those that it was given
  std::optional<std::string> accelerator;  // of a VM: "kvm", or "tcg" where it is emulated
  std::optional<std::string> console_log;  // its last part, if a VM ended by its own doing
  std::optional<double> ends_at;  // when its lifetime is over, unless it is paused meanwhile
  std::optional<GroupPlace> group;
  std::optional<MainProcess> main;  // with `spec.main`

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("node", self.node);
    visit("backend", self.backend);
    visit("state", self.state);
    visit("end_reason", self.end_reason);
    visit("created_at", self.created_at);
    visit("ended_at", self.ended_at);
    visit("image_digests", self.image_digests);
    visit("spec", self.spec);
    visit("warnings", self.warnings);
    visit("forked_from", self.forked_from);
    visit("extended_seconds", self.extended_seconds);
    visit("usage", self.usage);
    visit("gpus", self.gpus);
    visit("accelerator", self.accelerator);
    visit("console_log", self.console_log);
    visit("ends_at", self.ends_at);
    visit("group", self.group);
    visit("main", self.main);
  }
};

// Matches what has all of these.
struct SandboxFilter {
  std::optional<std::string> job;
  StringMap labels;
  std::optional<SandboxState> state;  // unset: all but the removed
  bool with_usage = false;
  // With a limit, it gives that many at most, by id, of those above `after`.
  std::optional<int64_t> limit;
  std::string after;

  static void fields(auto& self, auto&& visit) {
    visit("job", self.job);
    visit("labels", self.labels);
    visit("state", self.state);
    visit("with_usage", self.with_usage);
    visit("limit", self.limit);
    visit("after", self.after);
  }
};

struct SandboxPage {
  std::vector<SandboxInfo> items;
  std::optional<std::string> next;      // to pass as `after`, unless it is the last
  std::vector<std::string> unanswered;  // the nodes whose sandboxes it lacks

  static void fields(auto& self, auto&& visit) {
    visit("items", self.items);
    visit("next", self.next);
    visit("unanswered", self.unanswered);
  }
};

// A sandbox's id is random digits, and then its node's id.
inline constexpr size_t sandbox_random_digits = 24;
inline constexpr size_t node_id_digits = 8;

struct LifetimeRequest {
  double seconds = 0;  // from now

  static void fields(auto& self, auto&& visit) { visit("seconds", self.seconds); }
};

struct StopRequest {
  std::optional<double> keep_for;  // seconds to keep the disk

  static void fields(auto& self, auto&& visit) { visit("keep_for", self.keep_for); }
};

}  // namespace dsec
