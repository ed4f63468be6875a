#include "node/history/trajectories.h"

#include "base/file.h"
#include "base/text.h"
#include "node/history/annotations.h"

namespace dsec::node {

Trajectories::Trajectories(const std::string& state_dir, const RetentionSettings& settings,
                           Lifecycle& lifecycle, Records& records, RolloutStore& store)
    : settings_(settings),
      lifecycle_(lifecycle),
      records_(records),
      store_(store),
      shelf_(state_dir + "/trajectories", settings.trajectory_limit_mb * MiB) {}

Result<> Trajectories::start(Loops& loops, Pins pins) {
  DSEC_TRY(make_dir(AT_FDCWD, shelf_.dir, 0700));
  pins_ = std::move(pins);
  detach(loops.next(), keep_pruning());
  return {};
}

void Trajectories::shut_down() {
  stopping_ = true;
  workers_.stop();
  pruner_.stop();
}

HistoryPtr Trajectories::open(LogHeading heading, bool is_new) {
  const std::lock_guard lock(mutex_);
  HistoryPtr& history = open_[heading.sandbox.id];
  if (!history) history = std::make_shared<History>(shelf_, std::move(heading), is_new, workers_);
  return history;
}

HistoryPtr Trajectories::of(const Sandbox& sandbox) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = open_.find(sandbox.id()); found != open_.end()) return found->second;
  }
  // A history stays open until its sandbox has ended.
  const bool is_new = !sandbox.was_adopted() && sandbox.check_running();
  return open({.project = sandbox.project(), .sandbox = sandbox.record().info}, is_new);
}

HistoryPtr Trajectories::recorded(const Caller& caller, const std::string& id) {
  const SandboxPtr sandbox = lifecycle_.registry().find(id);
  if (!sandbox || !sandbox->is_visible_to(caller)) return nullptr;
  HistoryPtr history = of(*sandbox);
  return history->is_recorded() ? history : nullptr;
}

Task<Result<HistoryPtr>> Trajectories::find(const Caller& caller, const std::string& id) {
  const SandboxPtr sandbox = lifecycle_.registry().find(id);
  if (sandbox && sandbox->is_visible_to(caller)) co_return of(*sandbox);

  auto look_up = [&] { return StepLog::read_heading(shelf_, id); };
  DSEC_CO_ASSIGN(std::optional<LogHeading> heading, co_await workers_.run(look_up));
  if (!heading || !caller.may_see(heading->project, heading->sandbox.spec.job)) {
    heading.emplace().project = caller.project;
    DSEC_CO_ASSIGN(heading->sandbox, co_await lifecycle_.info(caller, id));
  }
  co_return open(std::move(*heading), false);
}

Task<Result<Recording>> Trajectories::begin(const Caller& caller, const std::string& id,
                                            StepRequest& request) {
  return Recording::begin(recorded(caller, id), request);
}

Task<Result<TrajectoryPage>> Trajectories::read(const Caller& caller, const std::string& id,
                                                TrajectoryRequest request) {
  if (request.after < 0) co_return invalid_request("after must not be negative");
  DSEC_CO_ASSIGN(const HistoryPtr history, co_await find(caller, id));
  std::optional<LogHeading> first;
  auto read_page = [&]() -> Result<TrajectoryPage> {
    DSEC_ASSIGN(first, StepLog::read_heading(shelf_, id));
    return history->log().read_page(request);
  };
  DSEC_CO_ASSIGN(TrajectoryPage page, co_await workers_.run(read_page));
  // Reading takes no right, and a worker's token has some.
  for (Step& step : page.items) {
    if (!step.request.command) continue;
    std::erase_if(step.request.command->env, [](const auto& variable) {
      return variable.first == "DSEC_TOKEN" && variable.second.starts_with("worker.");
    });
  }
  Result<SandboxInfo> info = co_await lifecycle_.info(caller, id);
  if (!info && info.error().code == ErrorCode::not_found) {
    info = history->log().heading().sandbox;
    info->state = SandboxState::removed;
  }
  DSEC_CO_ASSIGN(page.sandbox, std::move(info));
  // As it was before the steps, which may have changed its network rules.
  if (first) page.sandbox.spec = std::move(first->sandbox.spec);
  co_return page;
}

Task<Result<>> Trajectories::annotate(const Caller& caller, const std::string& id,
                                      const std::string& name, const std::string& value) {
  DSEC_CO_ASSIGN(const HistoryPtr history, co_await find(caller, id));
  // Annotations go when the log does, so there must be one.
  auto prepare = [&]() -> Result<> {
    DSEC_TRY(check_annotation(name, value));
    return history->log().touch();
  };
  DSEC_CO_TRY(co_await history->off_the_loop(prepare));
  auto write = [&] { return store_annotation(store_, id, name, value); };
  DSEC_CO_TRY(co_await store_.run(write));
  shelf_.bytes_written += value.size();
  co_return Result<>();
}

Task<Result<StringMap>> Trajectories::annotations(const Caller& caller, const std::string& id) {
  DSEC_CO_TRY(co_await find(caller, id));
  auto load = [&] { return load_annotations(store_, id); };
  co_return co_await store_.run(load);
}

}  // namespace dsec::node
