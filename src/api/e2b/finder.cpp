#include "api/e2b/finder.h"

#include <algorithm>

#include "api/e2b/credentials.h"
#include "base/defer.h"
#include "base/text.h"
#include "service/access.h"

namespace dsec::api::e2b {
namespace {

constexpr int rests_per_listing = 4;
constexpr int most_costly_searches = 64;

Task<Result<>> list_project(const Door& door, const std::string& project,
                            std::vector<Finder::Entry>& entries) {
  const Authenticator& authenticator = door.authenticator();
  Client client = door.native.client_for(concat(authenticator.admin_token(), "@", project));
  const SandboxFilter ours = {.labels = {{door_label, "true"}}};
  DSEC_CO_ASSIGN(const auto listed, co_await client.sandboxes().list(by_token, ours));
  for (const SandboxInfo& info : listed) {
    const StringMap& labels = info.spec.labels;
    const Result<Caller> owner =
        authenticator.check_for(owner_purpose, label_of(labels, owner_label));
    if (!owner || owner->project != project) continue;
    entries.push_back({.id = info.id,
                       .envd_token = authenticator.sign_for(*owner, envd_purpose(info.id)),
                       .has_public_ports = labels.contains(public_label)});
  }
  co_return Result<>();
}

Task<Result<>> list_projects(const Door& door, std::vector<Finder::Entry>& entries) {
  Client client = door.native.client_for(door.authenticator().admin_token());
  DSEC_CO_ASSIGN(const auto projects, co_await client.access().projects(by_token));
  Result<> outcome;
  for (const ProjectInfo& project : projects) {
    if (project.usage.sandboxes == 0) continue;
    const Result<> listed = co_await list_project(door, project.name, entries);
    if (!listed) outcome = listed;
  }
  co_return outcome;
}

}  // namespace

Task<Result<std::optional<Finder::Entry>>> Finder::find(const Door& door, const Test& is_wanted,
                                                        Cost cost) {
  const Clock::time_point asked_at = Clock::now();
  CensusPtr census;
  auto search = [&]() -> Result<std::optional<Entry>> {
    const auto found = std::ranges::find_if(census->entries, is_wanted);
    return found == census->entries.end() ? std::nullopt : std::optional(*found);
  };
  for (const Clock::time_point earliest : std::array{Clock::time_point(), asked_at}) {
    census = co_await census_since(door, earliest);
    Result<std::optional<Entry>> found;
    if (cost == Cost::slight) {
      found = search();
    } else {
      const Defer leave([this] { --costly_searches_; });
      if (++costly_searches_ > most_costly_searches)
        co_return overloaded("too many signed URLs are being checked");
      found = co_await door.native.services().json_workers.run(search);
    }
    if (!found || *found) co_return found;
  }
  // Its own words could name another's project.
  if (!census->completeness) co_return platform_fault("the sandboxes could not be searched");
  co_return std::nullopt;
}

Task<Finder::CensusPtr> Finder::census_since(const Door& door, Clock::time_point earliest) {
  std::unique_lock lock(mutex_);
  while (last_->begun_at < earliest && under_way_) {
    const Event other = *under_way_;
    lock.unlock();
    co_await other.wait();
    lock.lock();
  }
  if (last_->begun_at >= earliest) co_return last_;
  const Event own = under_way_.emplace();
  const Deadline turn = next_allowed_;
  lock.unlock();

  co_await sleep_until(turn);
  const auto census = std::make_shared<Census>();
  census->begun_at = Clock::now();
  census->completeness = co_await list_projects(door, census->entries);

  lock.lock();
  last_ = census;
  next_allowed_ = after_seconds(std::min(rests_per_listing * seconds_since(census->begun_at), 5.0));
  under_way_.reset();
  own.set();
  co_return census;
}

}  // namespace dsec::api::e2b
