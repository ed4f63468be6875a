#include "node/creation/cohort_start.h"

#include "async/for_each.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/syscall.h"
#include "node/creation/startup.h"

namespace dsec::node {

Failure create_cancelled() { return invalid_request("the create was cancelled"); }

Task<Result<std::vector<std::string>>> start_cohort(backends::Backend& backend, const Plan& plan,
                                                    size_t count, const Event& abandoned,
                                                    const LaunchTurns& turns) {
  std::vector<backends::Started> started(count);
  std::vector<Plan> with_gpus(plan.gpus.size(), plan);
  for (size_t index = 0; index < with_gpus.size(); ++index) {
    with_gpus[index].launch.gpus = plan.gpus[index]->access;
    plan.gpus[index]->access.apply_to(with_gpus[index].launch.guest.env);
  }
  auto plan_of = [&](size_t index) -> const Plan& {
    return with_gpus.empty() ? plan : with_gpus[index];
  };
  Result<> outcome;
  auto note = [&](const auto& step) {
    if (step || abandoned.is_set()) return;
    outcome = Failure(step.error());
    abandoned.set();
  };
  const std::function<Task<>(size_t)> launch = [&](size_t index) -> Task<> {
    if (abandoned.is_set()) co_return;
    // A machine would keep its turn for a whole boot.
    const Admission::Demand turn = {
        .count = plan.launch.spec.backend == BackendKind::container ? 1 : 0,
        .tenant = turns.tenant};
    if (turn.count > 0) {
      // The backend refuses one whose deadline has passed.
      const Result<> taken = co_await turns.queue.acquire(turn, never, Event());
      note(taken);
      if (!taken) co_return;
    }
    const Defer end_turn([&] { turns.queue.release(turn); });
    if (abandoned.is_set()) co_return;
    const Result<backends::Started> one = co_await backend.start(plan_of(index).launch);
    note(one);
    if (one) started[index] = *one;
  };
  const std::function<Task<>(size_t)> start = [&](size_t index) -> Task<> {
    if (!abandoned.is_set() && plan.on_launch) note(co_await plan.on_launch(started[index].handle));
    if (!abandoned.is_set() && !plan.launch.origin)
      note(co_await start_up(backend, started[index], plan_of(index), abandoned));
  };
  co_await for_each_index(count, launches_at_once, launch);
  // All together, since ready checks mostly wait.
  co_await for_each_index(count, count, start);
  std::vector<std::string> handles;
  for (backends::Started& one : started) {
    if (!one.handle.empty()) handles.push_back(std::move(one.handle));
  }
  if (!abandoned.is_set()) co_return handles;

  const bool gave_up = Clock::now() >= plan.launch.deadline || failed_with(outcome, ETIMEDOUT);
  const layers::ReadTrouble trouble = plan.health.trouble_since(plan.health.mounted_at);
  co_await discard_cohort(backend, handles);
  if (outcome) co_return create_cancelled();
  Error error = judge_error(std::move(outcome.error()), gave_up, trouble);
  // The same spec started its parent, so what the parent then did to its disk is to blame.
  if (plan.is_fork && error.cause == Cause::caller) error.cause = Cause::sandbox;
  // Nothing is left of it, so it is safe to ask again.
  if (error.cause == Cause::platform) error.retryable = true;
  co_return Failure(std::move(error));
}

Task<> discard_cohort(backends::Backend& backend, const std::vector<std::string>& handles) {
  const std::function<Task<>(size_t)> remove = [&](size_t index) -> Task<> {
    const Result<> removed = co_await backend.remove(handles[index]);
    if (!removed) log_error("could not remove a half-made sandbox: " + removed.error().message);
  };
  co_await for_each_index(handles.size(), launches_at_once, remove);
}

}  // namespace dsec::node
