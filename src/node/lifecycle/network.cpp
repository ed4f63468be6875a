#include "node/lifecycle/network.h"

#include <algorithm>

#include "base/defer.h"
#include "base/text.h"
#include "egress/gateway.h"
#include "egress/policy/site.h"
#include "model/job.h"
#include "model/validate.h"
#include "node/calls/guest_link.h"

namespace dsec::node {
namespace {

constexpr double answer_seconds = 120;
constexpr std::string_view too_old =
    "an older DSec started this sandbox, so its commands do not get the variables that point at "
    "an index or a mirror";

NetworkRules rules_of(const SandboxSpec& spec) {
  NetworkRules rules = spec.network.value_or(NetworkRules());
  for (const auto& [name, allow] : spec.network_rules) rules.services[name].allow = allow;
  return rules;
}

egress::Access access_of(const SandboxSpec& spec, const std::string& project) {
  return {rules_of(spec), spec.job ? egress::job_key(project, *spec.job) : ""};
}

// Anyone who may use a sandbox may close its network.
Result<> check_may_open(const Caller& caller, const NetworkRules& rules) {
  const bool opens = rules.internet || !rules.domains.empty() || !rules.cidrs.empty() ||
                     std::ranges::any_of(rules.services, [](const auto& service) {
                       // It leads only to the API, which asks for a token.
                       return service.second.allow && service.first != api_service;
                     });
  return opens ? caller.check(Right::network, "a sandbox that reaches the network") : Result<>();
}

Task<Result<>> send_environment(backends::Backend& backend, const std::string& handle,
                                const StringMap& env) {
  DSEC_CO_ASSIGN(GuestLink link, co_await GuestLink::open(backend, handle));
  link.socket().close_at(after_seconds(answer_seconds));
  const std::string request = wire::encode(env);
  DSEC_CO_TRY(co_await link.ask(wire::FrameType::set_network_env, request));
  co_return Result<>();
}

}  // namespace

// The caller's own variables win over these, and these over the image's.
StringMap Networks::environment_of(const SandboxSpec& spec) const {
  StringMap env = backend_.gateway().environment_of(rules_of(spec));
  std::erase_if(env, [&](const auto& variable) { return spec.env.contains(variable.first); });
  return env;
}

Result<> Networks::add_to(Plan& plan, const Caller& caller) {
  const SandboxSpec& spec = plan.launch.spec;
  plan.launch.access = access_of(spec, caller.project);
  if (plan.launch.access.is_blank()) return {};
  DSEC_TRY(check_may_open(caller, plan.launch.access.rules));
  NetworkRules checked = plan.launch.access.rules;
  for (const auto& [name, allow] : spec.network_rules) {
    if (backend_.gateway().has_service(name)) continue;
    checked.services.erase(name);
    if (!allow && egress::is_standard_service(name)) continue;
    plan.warnings.push_back(
        concat("network_rules names ", quote(name),
               ", which is not a service of this server; see `dsec network detect`"));
  }
  DSEC_TRY(backend_.gateway().check(checked));
  plan.launch.guest.network_env = environment_of(spec);
  return {};
}

Task<Result<>> Networks::join_group(const GroupPlace& place, const std::string& cell) {
  Groups& groups = lifecycle_.groups();
  auto join = [&]() -> Result<> {
    DSEC_ASSIGN(Groups::Arrival arrival, groups.arrive(place, cell));
    DSEC_TRY(backend_.gateway().link(arrival.newcomer, arrival.neighbours));
    arrival.neighbours.push_back(arrival.newcomer);
    for (const egress::Gateway::Member& member : arrival.neighbours)
      DSEC_TRY(backend_.gateway().name_peers(member.cell, groups.peers_of(place.id, member.cell)));
    return {};
  };
  co_return co_await joiner_.run(join);
}

Task<Result<>> Networks::set(const Caller& caller, const std::string& id,
                             const NetworkRules& rules) {
  DSEC_CO_ASSIGN(const SandboxPtr sandbox, co_await lifecycle_.find(caller, id));
  DSEC_CO_TRY(check_may_open(caller, rules));
  DSEC_CO_ASSIGN(const StringMap needed, backend_.gateway().check(rules));
  DSEC_CO_TRY(sandbox->begin_call());
  const Defer end_call([&] { sandbox->end_call(); });

  SandboxSpec earlier;
  const std::function<void(Record&)> replace = [&](Record& record) {
    earlier = record.info.spec;
    record.info.spec.network = rules;
    record.info.spec.network_rules.clear();
  };
  // The gateway hears of them even if the disk is full, and the caller then hears of that.
  const Result<> recorded = co_await lifecycle_.amend(sandbox, replace);
  const std::function<egress::Access()> current = [&] {
    return access_of(sandbox->record().info.spec, sandbox->project());
  };
  const std::function<Result<>()> update = [&] {
    return backend_.gateway().update(sandbox->handle(), current);
  };
  const Result<> updated = co_await off_the_loop(update);
  DSEC_CO_TRY(sandbox->check_running());
  DSEC_CO_TRY(updated);
  if (!needed.empty() || !environment_of(earlier).empty())
    DSEC_CO_TRY(co_await tell_guest(sandbox));
  co_return recorded;
}

Task<Result<>> Networks::tell_guest(SandboxPtr sandbox) {
  // Again if another call has changed the rules meanwhile, since ours may have arrived last.
  for (std::optional<StringMap> sent;;) {
    const StringMap env = environment_of(sandbox->record().info.spec);
    if (env == sent) co_return Result<>();
    const Result<> told = co_await send_environment(backend_, sandbox->handle(), env);
    if (!told && told.error().code == ErrorCode::invalid_request) break;
    if (!told) co_return Failure(co_await lifecycle_.diagnose(sandbox, told.error(), false));
    sent = env;
  }
  const std::function<void(Record&)> warn = [](Record& record) {
    if (std::ranges::count(record.info.warnings, too_old) == 0)
      record.info.warnings.emplace_back(too_old);
  };
  co_return co_await lifecycle_.amend(sandbox, warn);
}

Task<Result<>> Networks::set_endpoint(const Caller& caller, const std::string& job,
                                      const std::string& name, const EndpointRequest& request) {
  DSEC_CO_TRY(validate_name("job", job));
  const std::function<Result<>()> point = [&] {
    return backend_.gateway().point(egress::job_key(caller.project, job), name, request.address);
  };
  co_return co_await off_the_loop(point);
}

// The observers' threads wait for the gateway as it is, and are stopped in time at shut-down.
Task<Result<>> Networks::off_the_loop(const std::function<Result<>()>& work) {
  Result<> outcome = platform_fault("the gateway could not be told");
  const std::function<void(const Observer&)> run = [&](const Observer&) { outcome = work(); };
  co_await lifecycle_.observe(run);
  co_return outcome;
}

Result<> Networks::recover() {
  std::map<std::string, egress::Access> cells;
  for (const SandboxPtr& sandbox : lifecycle_.registry().all()) {
    if (!sandbox->check_running()) continue;
    egress::Access& access = cells[sandbox->handle()];
    access = access_of(sandbox->record().info.spec, sandbox->project());
    access.peers = lifecycle_.groups().peers_of(sandbox->group(), sandbox->handle());
  }
  return backend_.gateway().adopt(cells);
}

}  // namespace dsec::node
