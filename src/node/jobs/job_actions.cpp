#include "node/jobs/job_actions.h"

#include <set>

#include "async/for_each.h"

namespace dsec::node {
namespace {

// A pause freezes and then waits its turn to reclaim, so all start at once and are frozen soon.
size_t actions_at_once(JobAction action, size_t count) {
  return action == JobAction::pause ? std::max<size_t>(count, 1) : 64;
}

bool is_concerned(const Sandbox& sandbox, JobAction action, Actor actor) {
  if (!sandbox.check_running()) return action == JobAction::stop && actor == Actor::caller;
  if (action != JobAction::resume || actor == Actor::caller) return true;
  return sandbox.record().paused_by_lease;
}

Task<Result<>> act_on(Lifecycle& lifecycle, SandboxPtr sandbox, JobAction action, Actor actor,
                      std::set<std::string>& warnings) {
  const bool by_lease = actor == Actor::lease;
  if (action == JobAction::resume) co_return co_await lifecycle.pauses().resume(sandbox);
  if (action == JobAction::stop)
    co_return co_await lifecycle.end(sandbox,
                                     by_lease ? EndReason::lease_expired : EndReason::stopped);
  if (by_lease) co_return co_await lifecycle.pauses().pause_for_lease(sandbox);
  DSEC_CO_ASSIGN(const PauseResult paused, co_await lifecycle.pauses().pause(sandbox));
  warnings.insert(paused.warnings.begin(), paused.warnings.end());
  co_return Result<>();
}

}  // namespace

std::vector<SandboxPtr> members_of(const Registry& registry, const JobName& name) {
  std::vector<SandboxPtr> members = registry.all();
  std::erase_if(members, [&](const SandboxPtr& sandbox) {
    return sandbox->job() != name.job || sandbox->project() != name.project;
  });
  return members;
}

Task<Result<JobActionResult>> act_on_members(Lifecycle& lifecycle, const JobName& name,
                                             JobAction action, Actor actor) {
  JobActionResult result;
  std::set<std::string> seen;
  std::set<std::string> warnings;  // most hold for the whole host
  std::vector<Error> failures;
  // Twice, since its workers may have been making more meanwhile.
  for (int round = 0; round < 2; ++round) {
    std::vector<SandboxPtr> members = members_of(lifecycle.registry(), name);
    std::erase_if(members, [&](const SandboxPtr& sandbox) {
      return !is_concerned(*sandbox, action, actor) || !seen.insert(sandbox->id()).second;
    });
    const std::function<Task<>(size_t)> step = [&](size_t index) -> Task<> {
      const Result<> done = co_await act_on(lifecycle, members[index], action, actor, warnings);
      if (done) {
        ++result.sandboxes;
      } else if (done.error().code != ErrorCode::sandbox_gone) {
        failures.push_back(with_context(done.error(), members[index]->id()).error());
      }
    };
    co_await for_each_index(members.size(), actions_at_once(action, members.size()), step);
  }
  if (!failures.empty()) {
    co_return with_context(failures.front(), concat("could not ", name_of(action), " ",
                                                    failures.size(), " of ", seen.size()));
  }
  result.warnings.assign(warnings.begin(), warnings.end());
  co_return result;
}

}  // namespace dsec::node
