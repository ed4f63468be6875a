// The calls that hand out a sandbox's tokens: create, connect and fork.

#include "api/e2b/credentials.h"
#include "api/e2b/description.h"
#include "api/e2b/port_hosts.h"
#include "api/e2b/templates.h"
#include "base/text.h"
#include "model/validate.h"

namespace dsec::api::e2b {
namespace {

constexpr double usual_lifetime = 300;

struct AutoResume {
  bool enabled = false;

  static void fields(auto& self, auto&& visit) { visit("enabled", self.enabled); }
};

struct CreateOptions {
  std::string template_name = std::string(base_template);
  double timeout = usual_lifetime;
  std::optional<double> cpu_count;
  std::optional<int64_t> memory_mb;
  StringMap metadata;
  StringMap env;
  bool allow_internet_access = true;
  NetworkOptions network;
  bool auto_pause = false;
  bool auto_pause_memory = true;
  AutoResume auto_resume;
  bool secure = true;  // it always is

  static void fields(auto& self, auto&& visit) {
    visit("templateID", self.template_name);
    visit("timeout", self.timeout);
    visit("cpuCount", self.cpu_count);
    visit("memoryMB", self.memory_mb);
    visit("metadata", self.metadata);
    visit("envVars", self.env);
    visit("allow_internet_access", self.allow_internet_access);
    visit("network", self.network);
    visit("autoPause", self.auto_pause);
    visit("autoPauseMemory", self.auto_pause_memory);
    visit("autoResume", self.auto_resume);
    visit("secure", self.secure);
  }
};

struct ConnectOptions {
  double timeout = usual_lifetime;
  bool memory = true;

  static void fields(auto& self, auto&& visit) {
    visit("timeout", self.timeout);
    visit("memory", self.memory);
  }
};

struct ForkOptions {
  double timeout = usual_lifetime;
  int64_t count = 1;

  static void fields(auto& self, auto&& visit) {
    visit("timeout", self.timeout);
    visit("count", self.count);
  }
};

std::string handle_of(const DoorCall& call, const SandboxInfo& info) {
  const Authenticator& authenticator = call.door.authenticator();
  const StringMap handle = {
      {"templateID", template_of(info)},
      {"sandboxID", info.id},
      {"clientID", info.node},
      {"envdVersion", std::string(envd_version)},
      {"domain", domain_for(call)},
      {"envdAccessToken", authenticator.sign_for(call.caller, envd_purpose(info.id))},
      {"trafficAccessToken", authenticator.sign_for(call.caller, traffic_purpose(info.id))}};
  return json::dump(handle);
}

Result<SandboxSpec> spec_for(const DoorCall& call, CreateOptions options) {
  const Settings& settings = call.door.settings;
  DSEC_TRY(validate_seconds("timeout", options.timeout));
  if (!options.auto_pause_memory) return unsupported("a pause of the file system alone");
  for (const auto& [name, value] : options.metadata) {
    if (name.starts_with(own_label_prefix))
      return invalid_request(concat("the metadata key ", quote(name), " is reserved"));
  }
  SandboxSpec spec = settings.defaults.spec_for(image_of(settings, options.template_name));
  spec.max_lifetime = options.timeout;
  if (options.auto_pause) spec.pause_at_lifetime = options.timeout;
  spec.env = std::move(options.env);
  options.network.allow_internet_access &= options.allow_internet_access;
  DSEC_ASSIGN(spec.network, rules_for(options.network, settings.defaults.network));

  spec.labels = std::move(options.metadata);
  spec.labels[door_label] = "true";
  spec.labels[template_label] = TemplateName::parse(options.template_name).id;
  spec.labels[owner_label] = call.door.authenticator().sign_for(call.caller, owner_purpose);
  if (options.network.allow_public_traffic && settings.public_ports)
    spec.labels[public_label] = "true";
  if (options.auto_resume.enabled) spec.labels[auto_resume_label] = "true";
  return spec;
}

Task<Result<>> apply_traits(DoorCall& call, SandboxSpec& spec) {
  const Result<ImageInfo> image = co_await call.images().inspect(by_token, spec.container_image);
  // The create may yet import it.
  if (!image && image.error().code == ErrorCode::not_found) co_return Result<>();
  DSEC_CO_TRY(image);
  const Traits traits = traits_of(*image);
  spec.cpu_cores_limit = traits.cpu_count.value_or(spec.cpu_cores_limit);
  spec.memory_limit_mb = traits.memory_mb.value_or(spec.memory_limit_mb);
  spec.disk_limit_mb = std::max(traits.disk_mb.value_or(0), spec.disk_limit_mb);
  if (!traits.start_command.empty()) spec.main_command = {"/bin/bash", "-c", traits.start_command};
  if (!traits.ready_command.empty()) spec.ready_command = {"/bin/bash", "-c", traits.ready_command};
  co_return Result<>();
}

Task<> stop_all(DoorCall& call, const std::vector<SandboxInfo>& made) {
  const StopRequest for_good;
  for (const SandboxInfo& info : made)
    best_effort(co_await call.sandboxes().stop(by_token, info.id, for_good));
}

Task<Result<>> create_sandbox(DoorCall& call) {
  const Settings& settings = call.door.settings;
  DSEC_CO_ASSIGN(const CreateOptions options, co_await call.read_options<CreateOptions>());
  CreateRequest request;
  SandboxSpec& spec = request.spec;
  DSEC_CO_ASSIGN(spec, spec_for(call, options));
  const bool is_base = TemplateName::parse(options.template_name).image() == base_template;
  const std::string named_image = label_of(options.metadata, settings.image_key.c_str());
  if (!is_base) {
    DSEC_CO_TRY(co_await apply_traits(call, spec));
  } else if (!named_image.empty()) {
    spec.container_image = named_image;
  }
  spec.cpu_cores_limit = options.cpu_count.value_or(spec.cpu_cores_limit);
  spec.memory_limit_mb = options.memory_mb.value_or(spec.memory_limit_mb);
  if (const std::string_view key = call.header("Idempotency-Key"); !key.empty()) request.key = key;

  const auto made = co_await call.sandboxes().create(by_token, request);
  if (!made && made.error().code == ErrorCode::not_found && is_base && named_image.empty())
    co_return missing_base(settings);
  DSEC_CO_TRY(made);
  // Nobody would learn its id.
  if (!request.key && call.exchange.client_has_gone()) co_await stop_all(call, *made);
  co_return co_await call.reply_text("application/json", handle_of(call, made->at(0)), 201);
}

// It never shortens the life of a running sandbox.
Task<Result<>> connect_to_sandbox(DoorCall& call) {
  DSEC_CO_ASSIGN(const ConnectOptions options, co_await call.read_options<ConnectOptions>());
  if (!options.memory) co_return unsupported("a reboot on resume");
  DSEC_CO_TRY(validate_seconds("timeout", options.timeout));
  DSEC_CO_TRY(call.caller.check(Right::run, "connecting to a sandbox"));
  DSEC_CO_ASSIGN(const SandboxInfo info, co_await find_live(call.client, call.sandbox()));
  const bool is_paused = info.state == SandboxState::paused;
  const LifetimeRequest lifetime = {.seconds = options.timeout};
  if (info.ends_at && (is_paused || *info.ends_at < unix_seconds() + options.timeout))
    DSEC_CO_TRY(co_await call.sandboxes().set_lifetime(by_token, info.id, lifetime));
  if (is_paused) DSEC_CO_TRY(co_await call.sandboxes().resume(by_token, info.id));
  const int status = is_paused ? 201 : 200;
  co_return co_await call.reply_text("application/json", handle_of(call, info), status);
}

Task<Result<>> fork_sandbox(DoorCall& call) {
  DSEC_CO_ASSIGN(const ForkOptions options, co_await call.read_options<ForkOptions>());
  DSEC_CO_TRY(validate_seconds("timeout", options.timeout));
  const ForkRequest request = {.count = options.count};
  DSEC_CO_ASSIGN(const auto made,
                 co_await call.sandboxes().fork(by_token, call.sandbox(), request));
  const LifetimeRequest lifetime = {.seconds = options.timeout};
  std::vector<std::string> results;
  Result<> timed;
  for (const SandboxInfo& info : made) {
    if (timed) timed = co_await call.sandboxes().set_lifetime(by_token, info.id, lifetime);
    results.push_back(concat(R"({"sandbox":)", handle_of(call, info), "}"));
  }
  if (!timed || call.exchange.client_has_gone()) co_await stop_all(call, made);
  DSEC_CO_TRY(timed);
  co_return co_await call.reply_text("application/json", concat("[", join(results, ","), "]"), 201);
}

}  // namespace

std::vector<DoorRoute> creation_routes() {
  return {{"POST", "/v2/sandboxes", create_sandbox},
          {"POST", "/sandboxes", create_sandbox},
          {"POST", "/v2/sandboxes/{id}/connect", connect_to_sandbox},
          {"POST", "/sandboxes/{id}/connect", connect_to_sandbox},
          {"POST", "/sandboxes/{id}/fork", fork_sandbox}};
}

}  // namespace dsec::api::e2b
