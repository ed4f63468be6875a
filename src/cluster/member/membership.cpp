#include "cluster/member/membership.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/text.h"
#include "json/json.h"

namespace dsec::cluster {
namespace {

constexpr double seconds_between_rounds = 0.1;
constexpr double seconds_after_a_failure = 1;

}  // namespace

Membership::Membership(const Settings& settings, Replica& replica, PlacementBook& book,
                       std::string node)
    : settings_(settings), replica_(replica), book_(book), node_(std::move(node)) {}

Result<> Membership::follow() {
  replica_.store().stay_present(node_, std::lround(std::ceil(settings_.lost_seconds)));
  return replica_.follow(
      [this](std::string_view key, const std::string* value) { note(key, value); });
}

void Membership::note(std::string_view key, const std::string* value) {
  const std::lock_guard lock(mutex_);
  if (key == concat(lost_prefix, node_)) is_lost_ = value != nullptr;
  if (key == concat(nodes_prefix, node_)) {
    auto record = json::parse<NodeRecord>(value != nullptr ? *value : "", json::Unknown::ignore);
    record_ = record ? std::optional(std::move(*record)) : std::nullopt;
  }
  if (key.starts_with(endpoints_prefix) && value != nullptr) {
    if (auto endpoint = json::parse<EndpointRecord>(*value, json::Unknown::ignore))
      endpoints_.push_back(std::move(*endpoint));
  }
}

Task<Result<>> Membership::keep_record(Member& member, NodeRecord wanted) {
  std::unique_lock lock(mutex_);
  const bool is_lost = is_lost_;
  const std::optional<NodeRecord> record = record_;
  lock.unlock();
  if (has_written_ && record && !is_lost) co_return Result<>();
  if (is_lost) {
    // Their callers have been told so, and nobody would stop them.
    log_warning("the cluster has given this node up as lost, so its sandboxes end now");
    DSEC_CO_TRY(co_await member.start_afresh());
    DSEC_CO_TRY(co_await book_.clear());
  }
  const bool keeps_its_keys = record && !is_lost && record->burst == wanted.burst;
  wanted.joined_at = keeps_its_keys ? record->joined_at : unix_seconds();
  wanted.was_lost = keeps_its_keys ? record->was_lost : record.has_value();
  // Even if it is unchanged, since that has the API servers look at once.
  auto write = [&]() -> Result<> {
    DSEC_TRY(replica_.store().put(concat(nodes_prefix, node_), json::dump(wanted)));
    return is_lost ? replica_.store().erase(concat(lost_prefix, node_)) : Result<>();
  };
  DSEC_CO_TRY(co_await replica_.worker().run(write));
  has_written_ = true;
  log_info(
      concat("node ", node_, " is in the cluster as ", quote(wanted.name), ", at ", wanted.url));
  co_return Result<>();
}

Task<> Membership::point_endpoints(Sandboxes& sandboxes) {
  std::unique_lock lock(mutex_);
  std::vector<EndpointRecord> endpoints = std::exchange(endpoints_, {});
  lock.unlock();
  std::ranges::stable_sort(endpoints, {}, &EndpointRecord::set_at);
  for (const EndpointRecord& endpoint : endpoints) {
    const Caller owner = {.principal = "node", .project = endpoint.project};
    const EndpointRequest request = {endpoint.address};
    const Result<> pointed =
        co_await sandboxes.set_endpoint(owner, endpoint.job, endpoint.name, request);
    if (!pointed)
      log_warning(
          concat("the endpoint of job ", quote(endpoint.job), ": ", pointed.error().message));
  }
}

Task<> Membership::attend(std::string url, Member& member, Sandboxes& sandboxes) {
  const NodeRecord wanted = {settings_.name, std::move(url), settings_.pool, settings_.burst,
                             settings_.labels};
  for (;;) {
    co_await point_endpoints(sandboxes);
    const Result<> kept = co_await keep_record(member, wanted);
    if (!kept) log_warning("cannot join the cluster yet: " + kept.error().message);
    co_await sleep_until(after_seconds(kept ? seconds_between_rounds : seconds_after_a_failure));
  }
}

}  // namespace dsec::cluster
