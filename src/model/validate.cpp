#include "model/validate.h"

#include <algorithm>

#include "model/checks.h"

namespace dsec {
namespace {

using namespace checks;

Result<> check_limits(const SandboxSpec& spec) {
  DSEC_TRY(in_range("memory_limit_mb", spec.memory_limit_mb, 8, 16 << 20));
  DSEC_TRY(in_range("cpu_cores_limit", spec.cpu_cores_limit, 0.01, 4096));
  DSEC_TRY(in_range("disk_limit_mb", spec.disk_limit_mb, 8, 1 << 20));
  DSEC_TRY(in_range("pids_limit", spec.pids_limit, 4, 1 << 20));
  if (spec.shm_size_mb)
    DSEC_TRY(in_range("shm_size_mb", *spec.shm_size_mb, 1, spec.memory_limit_mb));
  DSEC_TRY(check_seconds("ttl_running_stop", spec.ttl_running_stop));
  DSEC_TRY(check_seconds("pause_at_lifetime", spec.pause_at_lifetime));
  return check_seconds("max_lifetime", spec.max_lifetime);
}

Result<> check_mounts(const SandboxSpec& spec) {
  DSEC_TRY(in_range("the number of mounts", spec.mounts.size(), 0, 256));
  if (!spec.mounts.empty() && spec.backend != BackendKind::container)
    return invalid_request("a VM cannot have mounts; a container can");
  for (const BindMount& mount : spec.mounts) {
    for (const std::string& path : {mount.source, mount.target}) {
      DSEC_TRY(check_path("a mount's path", path));
      if (!path.starts_with('/') || std::ranges::count(split(path, '/'), "..") > 0)
        return invalid_request("a mount's path must be absolute, with no '..', unlike " +
                               quote(path));
    }
  }
  return {};
}

Result<> check_membership(const GroupSpec& group) {
  DSEC_TRY(check_name("beside", group.beside));
  DSEC_TRY(in_range("the number of a member's names", group.names.size(), 0, 64));
  DSEC_TRY(in_range("the number of a member's networks", group.networks.size(), 0, 64));
  for (const std::string& name : group.names) DSEC_TRY(validate_name("a member's name", name));
  for (const std::string& name : group.networks) DSEC_TRY(validate_name("a network", name));
  return {};
}

Result<> check_main(const SandboxSpec& spec, const MainOptions& main) {
  if (spec.main_command.empty() || !spec.ready_command.empty())
    return invalid_request("main needs a main_command, and goes with no ready_command");
  if (spec.backend == BackendKind::fullvm) return invalid_request("main is not for a full VM");
  return main.terminal ? validate(*main.terminal) : Result<>();
}

Result<> check_spec(const SandboxSpec& spec) {
  if (spec.container_image.empty()) return invalid_request("container_image is required");
  DSEC_TRY(check_limits(spec));
  DSEC_TRY(in_range("the number of toolkits", spec.toolkits.size(), 0, 128));
  DSEC_TRY(in_range("the number of network_rules", spec.network_rules.size(), 0, 256));
  for (const auto& rule : spec.network_rules) DSEC_TRY(validate_name("a service", rule.first));
  if (spec.network && !spec.network_rules.empty()) {
    return invalid_request("give network_rules or network, not both");
  }
  DSEC_TRY(check_name("init_user", spec.init_user));
  DSEC_TRY(check_name("job", spec.job));
  if (spec.workdir) DSEC_TRY(check_path("workdir", *spec.workdir));
  if (spec.workdir && !spec.workdir->starts_with('/')) {
    return invalid_request(concat("workdir must be absolute, not ", quote(*spec.workdir)));
  }
  DSEC_TRY(check_env(spec.env));
  DSEC_TRY(in_range("the number of labels", spec.labels.size(), 0, 256));
  for (const auto& [name, value] : spec.labels) {
    DSEC_TRY(validate_name("a label's name", name));
    if (name.contains('=')) return invalid_request(concat("label ", quote(name), " contains '='"));
    DSEC_TRY(check_text(concat("label ", quote(name)), value, 4 * KiB));
  }
  DSEC_TRY(in_range("the number of node_labels", spec.node_labels.size(), 0, 64));
  for (const auto& [name, value] : spec.node_labels) {
    DSEC_TRY(validate_name("a node label's name", name));
    DSEC_TRY(check_text(concat("node label ", quote(name)), value, 256));
  }
  if (spec.entrypoint && !spec.main_command.empty()) {
    return invalid_request("give entrypoint or main_command, not both");
  }
  DSEC_TRY(check_gpus(spec.gpus));
  if (spec.gpus && spec.backend == BackendKind::microvm)
    return invalid_request("a microVM cannot have gpus; a container can");
  DSEC_TRY(validate_full_vm(spec));
  DSEC_TRY(check_mounts(spec));
  if (spec.group) DSEC_TRY(check_membership(*spec.group));
  if (spec.main) DSEC_TRY(check_main(spec, *spec.main));
  DSEC_TRY(check_argv("main_command", spec.main_command));
  return check_argv("ready_command", spec.ready_command);
}

// What a create and a fork have in common.
Result<> check_group(const auto& request) {
  DSEC_TRY(in_range("count", request.count, 1, 65536));
  DSEC_TRY(check_seconds("timeout", request.timeout));
  DSEC_TRY(check_name("request_id", request.request_id));
  return check_name("key", request.key);
}

}  // namespace

Result<> validate_name(std::string_view field, std::string_view name) {
  if (name.empty()) return invalid_request(concat(field, " is empty"));
  return check_text(field, name, 256);
}

Result<> validate(const CreateRequest& request) {
  DSEC_TRY(check_group(request));
  if (request.spec.group && request.count > 1)
    return invalid_request("each member of a group takes a create of its own");
  return check_spec(request.spec);
}

Result<> validate(const ForkRequest& request) { return check_group(request); }

Result<> validate(const StopRequest& request) {
  return check_seconds("keep_for", request.keep_for);
}

Result<> validate(const CommandSpec& spec) {
  if (spec.argv.empty() != spec.script.has_value()) {
    return invalid_request("give either a non-empty argv or a script");
  }
  if (spec.script) {
    DSEC_TRY(check_text("script", *spec.script, 16 * MiB));
    if (spec.cwd || spec.user || !spec.env.empty() || !spec.stdin_data.data.empty() ||
        spec.open_stdin || spec.terminal || spec.held || spec.watch) {
      return invalid_request("cwd, env, user, stdin and terminal go with argv, not with a script");
    }
  }
  DSEC_TRY(check_argv("argv", spec.argv));
  DSEC_TRY(check_env(spec.env));
  DSEC_TRY(validate_name("session", spec.session));
  if (spec.cwd) DSEC_TRY(check_path("cwd", *spec.cwd));
  DSEC_TRY(check_name("user", spec.user));
  DSEC_TRY(check_name("id", spec.id));
  DSEC_TRY(check_name("key", spec.key));
  DSEC_TRY(check_seconds("timeout", spec.timeout));
  DSEC_TRY(in_range("the size of stdin", spec.stdin_data.data.size(), 0, max_input_bytes));
  DSEC_TRY(in_range("max_output_bytes", spec.max_output_bytes, 0, max_output_limit));
  return spec.terminal ? validate(*spec.terminal) : Result<>();
}

Result<> validate(const TerminalSize& size) {
  DSEC_TRY(in_range("rows", size.rows, 1, 65535));
  return in_range("cols", size.cols, 1, 65535);
}

Result<> validate(const SignalRequest& request) {
  return in_range("signal", request.signal, 1, 64);
}

Result<> validate(const FileRequest& request) {
  DSEC_TRY(check_path("path", request.path));
  DSEC_TRY(check_text("destination", request.destination, PATH_MAX - 1));
  DSEC_TRY(check_name("user", request.user));
  return in_range("mode", request.mode, 0, 07777);
}

Result<> validate_seconds(std::string_view field, std::optional<double> seconds) {
  return check_seconds(field, seconds);
}

Result<> validate_port(int64_t port) { return in_range("port", port, 1, 65535); }

}  // namespace dsec
