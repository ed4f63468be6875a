#include "api/native/routes.h"
#include "base/text.h"
#include "cluster/front.h"
#include "service/monitor.h"
#include "telemetry/metrics.h"

namespace dsec::api {
namespace {

constexpr int64_t most_summaries = 1000;

bool takes_creates(const NodeInfo& node) {
  return node.state == NodeState::ready && !node.cordoned && !node.short_of &&
         node.sandboxes < node.capacity;
}

Task<Result<>> check_ready(const Services& services) {
  if (services.front != nullptr) {
    if (std::ranges::any_of(services.front->fleet().describe(), takes_creates))
      co_return Result<>();
    co_return overloaded("no node takes creates");
  }
  const Caller nobody;
  DSEC_CO_ASSIGN(const NodeStatus status, co_await services.admin->status(nobody));
  if (status.short_of) co_return overloaded("the node is short of " + *status.short_of);
  if (status.sandboxes >= status.capacity) co_return overloaded("the node has max_sandboxes");
  co_return Result<>();
}

Task<Result<>> readiness(Call& call) {
  DSEC_CO_TRY(co_await check_ready(call.services));
  Result<Empty> nothing;
  co_return co_await call.reply_json(std::move(nothing));
}

std::string_view role_of(const Services& services) {
  if (services.front != nullptr) return "api";
  return services.replica != nullptr ? "node" : "machine";
}

// Each server gives only its own, so that sums over them count nothing twice.
Task<Result<>> scrape(Call& call) {
  const Services& services = call.services;
  const Result<> ready = co_await check_ready(services);
  std::string text = telemetry::server_metrics(services.version, role_of(services),
                                               ready.has_value(), *services.traffic);
  if (services.replica != nullptr) text += telemetry::etcd_metrics(services.replica->is_in_touch());
  if (services.front != nullptr) {
    text += telemetry::fleet_metrics(services.front->fleet().describe());
  } else {
    DSEC_CO_ASSIGN(const NodeStatus status, co_await services.admin->status(call.caller));
    DSEC_CO_ASSIGN(const Stats stats, co_await services.monitor->stats(INT64_MAX));
    text += telemetry::node_metrics(status, stats);
  }
  co_return co_await call.reply_text(telemetry::metrics_type, std::move(text));
}

Task<Result<>> read_stats(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> since, call.query.whole_number("since"));
  auto stats = co_await call.services.monitor->stats(since.value_or(0));
  co_return co_await call.reply_json(std::move(stats));
}

Task<Result<>> list_summaries(Call& call) {
  DSEC_CO_ASSIGN(const SummaryFilter filter, summary_filter_in(call.query));
  auto page = co_await call.services.monitor->summaries(call.caller, filter);
  co_return co_await call.reply_json(std::move(page));
}

Task<Result<>> list_jobs(Call& call) {
  auto jobs = co_await call.services.monitor->jobs(call.caller);
  co_return co_await call.reply_json(std::move(jobs));
}

Task<Result<>> find_dashboard(Call& call) {
  return call.reply_json<DashboardUrls>(DashboardUrls{call.services.dashboard_urls});
}

}  // namespace

Result<SummaryFilter> summary_filter_in(const Query& query) {
  SummaryFilter filter;
  DSEC_ASSIGN(filter.job, query.text("job"));
  DSEC_ASSIGN(filter.state, sandbox_state_in(query));
  DSEC_ASSIGN(filter.flag, query.text("flag"));
  if (filter.flag && filter.flag != "any" && std::ranges::count(flag_kinds, *filter.flag) == 0) {
    const std::vector<std::string> kinds(flag_kinds.begin(), flag_kinds.end());
    return bad_parameter("flag", "any, or one of " + join(kinds, ", "), *filter.flag);
  }
  DSEC_ASSIGN(const std::optional<std::string> search, query.text("search"));
  DSEC_ASSIGN(const std::optional<std::string> after, query.text("after"));
  DSEC_ASSIGN(const std::optional<int64_t> limit, query.whole_number("limit"));
  if (limit && (*limit < 1 || *limit > most_summaries))
    return bad_parameter("limit", concat("from 1 to ", most_summaries), concat(*limit));
  filter.search = search.value_or("");
  filter.after = after.value_or("");
  if (limit) filter.limit = static_cast<size_t>(*limit);
  return filter;
}

std::vector<Route> monitoring_routes() {
  return {
      {"GET", "/v1/ready", readiness, {}, /*needs_token=*/false},
      {"GET", "/v1/metrics", scrape},
      {"GET", "/v1/stats", read_stats, {"since"}},
      {"GET",
       "/v1/summaries",
       list_summaries,
       {"job", "state", "flag", "search", "limit", "after"}},
      {"GET", "/v1/jobs", list_jobs},
      {"GET", "/v1/dashboard", find_dashboard},
  };
}

http::Handler open_metrics_handler(const Services& services) {
  return [services, native = native_handler(services)](http::Exchange& exchange) -> Task<> {
    const std::string& target = exchange.request().target;
    if (target == "/v1/health" || target == "/v1/ready") co_return co_await native(exchange);
    Call call = {.services = services, .exchange = exchange, .query = Query({})};
    Result<> served = not_found("this listener serves only /metrics, /v1/health and /v1/ready");
    if (target == "/metrics" || target == "/v1/metrics") served = co_await scrape(call);
    if (!served) co_await reply_with_error(exchange, served.error());
  };
}

}  // namespace dsec::api
