#include <algorithm>
#include <cmath>

#include "api/e2b/description.h"
#include "api/e2b/port_hosts.h"
#include "api/e2b/templates.h"
#include "base/text.h"

namespace dsec::api::e2b {
namespace {

std::string state_of(const SandboxInfo& info) {
  return info.state == SandboxState::paused ? "paused" : "running";
}

// It is a query within the query, whose names and values the SDKs have encoded once more.
Result<StringMap> parse_metadata_filter(std::string text) {
  for (int round = 0;; ++round) {
    DSEC_ASSIGN(const http::Target target, http::parse_target("/?" + text));
    StringMap pairs;
    text.clear();
    for (const auto& [name, value] : target.query) {
      pairs[name] = value;
      text += concat(text.empty() ? "" : "&", name, "=", value);
    }
    if (round == 1) return pairs;
  }
}

// Sorts as the times of creation do, and is the token for the page after it.
std::string place_of(const SandboxInfo& info) {
  return concat(std::llround(info.created_at * 1e6), "-", info.id);
}

Task<Result<>> list_sandboxes(DoorCall& call) {
  DSEC_CO_ASSIGN(const size_t limit, page_size(call.query));
  SandboxFilter filter;
  DSEC_CO_ASSIGN(filter.labels, parse_metadata_filter(call.parameter("metadata")));
  filter.labels[door_label] = "true";
  if (const std::string name = call.parameter("template"); !name.empty())
    filter.labels[template_label] = TemplateName::parse(name).id;
  double earliest = 0;
  if (const std::string time = call.parameter("startedAfter"); !time.empty()) {
    DSEC_CO_ASSIGN(earliest, parse_rfc3339(time));
  }
  const std::string states = join(call.query.all("state"), ",");
  const std::string last = call.parameter("nextToken");
  const bool ascends = call.parameter("order") == "asc";

  DSEC_CO_ASSIGN(const auto all, co_await call.sandboxes().list(by_token, filter));
  std::vector<std::pair<std::string, const SandboxInfo*>> wanted;
  for (const SandboxInfo& info : all) {
    std::string place = place_of(info);
    if (!info.end_reason && info.created_at >= earliest &&
        (states.empty() || states.contains(state_of(info))) &&
        (last.empty() || (ascends ? place > last : place < last)))
      wanted.emplace_back(std::move(place), &info);
  }
  std::ranges::sort(wanted);
  if (!ascends) std::ranges::reverse(wanted);
  std::vector<Description> page;
  for (size_t index = 0; index < std::min(limit, wanted.size()); ++index)
    page.push_back(describe(call, *wanted[index].second));
  const std::string next = wanted.size() > limit ? wanted[limit - 1].first : "";
  co_return co_await call.reply_page(json::dump(page), next);
}

Task<Result<>> describe_sandbox(DoorCall& call) {
  DSEC_CO_ASSIGN(const SandboxInfo info, co_await find_live(call.client, call.sandbox()));
  co_return co_await call.reply_text("application/json", json::dump(describe(call, info)));
}

}  // namespace

std::string template_of(const SandboxInfo& info) {
  const std::string name = label_of(info.spec.labels, template_label);
  return name.empty() ? info.spec.container_image : name;
}

Description describe(const DoorCall& call, const SandboxInfo& info) {
  const SandboxSpec& spec = info.spec;
  Description description = {.template_id = template_of(info),
                             .sandbox_id = info.id,
                             .client_id = info.node,
                             .started_at = rfc3339(info.created_at),
                             .end_at = rfc3339(info.ends_at.value_or(INFINITY)),
                             .cpu_count = std::llround(std::ceil(spec.cpu_cores_limit)),
                             .memory_mb = spec.memory_limit_mb,
                             .disk_mb = spec.disk_limit_mb,
                             .state = state_of(info),
                             .domain = domain_for(call),
                             .metadata = spec.labels,
                             .network = options_of(spec.network.value_or(NetworkRules())),
                             .lifecycle = {.on_timeout = spec.pause_at_lifetime ? "pause" : "kill",
                                           .auto_resume = spec.labels.contains(auto_resume_label)}};
  description.network.allow_public_traffic = spec.labels.contains(public_label);
  std::erase_if(description.metadata,
                [](const auto& label) { return label.first.starts_with(own_label_prefix); });
  return description;
}

std::vector<DoorRoute> listing_routes() {
  return {{"GET", "/v2/sandboxes", list_sandboxes}, {"GET", "/sandboxes/{id}", describe_sandbox}};
}

}  // namespace dsec::api::e2b
