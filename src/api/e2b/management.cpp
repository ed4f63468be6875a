#include <algorithm>
#include <cmath>

#include "api/e2b/call.h"
#include "api/e2b/network.h"
#include "base/text.h"
#include "model/pause.h"

namespace dsec::api::e2b {
namespace {

constexpr double sample_seconds = 0.1;

struct TimeoutOptions {
  std::optional<double> timeout;

  static void fields(auto& self, auto&& visit) { visit("timeout", self.timeout); }
};

struct PauseOptions {
  bool memory = true;
  bool requires_health = false;  // a pause always does

  static void fields(auto& self, auto&& visit) {
    visit("memory", self.memory);
    visit("requireHealthyGuest", self.requires_health);
  }
};

Task<Result<>> kill_sandbox(DoorCall& call) {
  Result<SandboxInfo> live = co_await find_live(call.client, call.sandbox());
  // Whoever cleans up after a platform fault has heard of it, and must not get a second error.
  if (!live && live.error().code == ErrorCode::sandbox_gone)
    co_return sandbox_gone(live.error().message, EndReason::stopped);
  DSEC_CO_TRY(std::move(live));
  const StopRequest for_good;
  DSEC_CO_TRY(co_await call.sandboxes().stop(by_token, call.sandbox(), for_good));
  co_return co_await call.reply_done(Result<>());
}

Task<Result<>> set_timeout(DoorCall& call) {
  DSEC_CO_ASSIGN(const TimeoutOptions options, co_await call.read_options<TimeoutOptions>());
  if (!options.timeout || *options.timeout < 0)
    co_return invalid_request("timeout must be 0 or more");
  const LifetimeRequest lifetime = {.seconds = std::max(*options.timeout, 0.001)};
  DSEC_CO_TRY(co_await call.sandboxes().set_lifetime(by_token, call.sandbox(), lifetime));
  co_return co_await call.reply_done(Result<>());
}

Task<Result<>> pause_sandbox(DoorCall& call) {
  DSEC_CO_ASSIGN(const PauseOptions options, co_await call.read_options<PauseOptions>());
  if (!options.memory) co_return unsupported("a pause of the file system alone");
  DSEC_CO_ASSIGN(const SandboxInfo info, co_await find_live(call.client, call.sandbox()));
  if (info.state == SandboxState::paused) {
    const std::string conflict = R"({"code":409,"message":"the sandbox is paused already"})";
    co_return co_await call.reply_text("application/json", conflict, 409);
  }
  DSEC_CO_TRY(co_await call.sandboxes().pause(by_token, info.id));
  co_return co_await call.reply_done(Result<>());
}

Task<Result<>> update_network(DoorCall& call) {
  DSEC_CO_ASSIGN(const NetworkOptions options, co_await call.read_options<NetworkOptions>());
  if (!options.allow_public_traffic) co_return unsupported("allowPublicTraffic in an update");
  DSEC_CO_ASSIGN(const NetworkRules rules, rules_for(options, call.door.settings.defaults.network));
  DSEC_CO_TRY(co_await call.sandboxes().set_network(by_token, call.sandbox(), rules));
  co_return co_await call.reply_done(Result<>());
}

Task<Result<SandboxUsage>> measure_usage(DoorCall& call) {
  DSEC_CO_ASSIGN(const SandboxInfo info, co_await call.sandboxes().info(by_token, call.sandbox()));
  if (!info.usage) co_return not_found(concat("sandbox ", info.id, " has no usage to measure"));
  co_return *info.usage;
}

// Nodes keep no history of usage, so the list has one sample, taken now.
Task<Result<>> get_metrics(DoorCall& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> start, call.query.whole_number("start"));
  DSEC_CO_ASSIGN(const std::optional<int64_t> end, call.query.whole_number("end"));
  const auto now = static_cast<int64_t>(unix_seconds());
  DSEC_CO_ASSIGN(const SandboxInfo info, co_await find_live(call.client, call.sandbox()));
  // A client's "until now" is in whole seconds, and a moment old.
  if (start.value_or(now) > now || end.value_or(now) < now - 1)
    co_return co_await call.reply_text("application/json", "[]");

  DSEC_CO_ASSIGN(const SandboxUsage before, co_await measure_usage(call));
  const Clock::time_point began = Clock::now();
  co_await sleep_until(after_seconds(sample_seconds));
  DSEC_CO_ASSIGN(const SandboxUsage usage, co_await measure_usage(call));
  const SandboxSpec& spec = info.spec;
  const double share =
      (usage.cpu_seconds - before.cpu_seconds) / (seconds_since(began) * spec.cpu_cores_limit);
  const std::string samples =
      concat(R"([{"timestamp":")", rfc3339(static_cast<double>(now)), R"(","timestampUnix":)", now,
             R"(,"cpuCount":)", std::llround(std::ceil(spec.cpu_cores_limit)), R"(,"cpuUsedPct":)",
             json::dump(100 * std::clamp(share, 0.0, 1.0)), R"(,"memUsed":)",
             std::max<int64_t>(usage.memory_bytes - usage.cache_bytes, 0), R"(,"memCache":)",
             usage.cache_bytes, R"(,"memTotal":)", spec.memory_limit_mb * MiB, R"(,"diskUsed":)",
             usage.disk_bytes, R"(,"diskTotal":)", spec.disk_limit_mb * MiB, "}]");
  co_return co_await call.reply_text("application/json", samples);
}

}  // namespace

std::vector<DoorRoute> management_routes() {
  return {{"DELETE", "/sandboxes/{id}", kill_sandbox},
          {"POST", "/sandboxes/{id}/timeout", set_timeout},
          {"POST", "/sandboxes/{id}/pause", pause_sandbox},
          {"PUT", "/sandboxes/{id}/network", update_network},
          {"GET", "/sandboxes/{id}/metrics", get_metrics}};
}

}  // namespace dsec::api::e2b
