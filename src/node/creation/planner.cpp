#include "node/creation/planner.h"

#include "base/defer.h"
#include "base/text.h"
#include "node/creation/bind_dirs.h"

namespace dsec::node {
namespace {

SandboxSpec made_bare(SandboxSpec spec) {
  spec.job.reset();
  spec.labels.clear();
  spec.max_lifetime.reset();
  spec.ttl_running_stop = SandboxSpec().ttl_running_stop;
  spec.entrypoint = false;
  spec.main_command.clear();
  spec.ready_command.clear();
  for (BindMount& mount : spec.mounts) mount.writable = false;
  return spec;
}

}  // namespace

int64_t Planner::share_of_pids(backends::Backend& backend) {
  const Result<backends::HostResources> host = backend.host_resources();
  return host ? host->pids / 4 : INT64_MAX;
}

// Before admission, so that those who wait for a GPU hold no other's place.
Task<Result<std::vector<gpu::Lease>>> Planner::await_gpus(const SandboxSpec& spec, int64_t count,
                                                          const Attempt& attempt) {
  if (!spec.gpus) co_return std::vector<gpu::Lease>();
  const std::function<bool()> is_wanted = [&] { return !attempt.abandoned.is_set(); };
  co_return co_await gpus_.acquire(*spec.gpus, count, gpu::Holder::sandbox, attempt.room_by(),
                                   is_wanted);
}

Task<Result<Plan>> Planner::plan_create(const Caller& caller, const CreateRequest& request,
                                        const Attempt& attempt) {
  DSEC_CO_ASSIGN(LayerStack stack, co_await pin_images(catalog_, caller, request.spec,
                                                       attempt.deadline, attempt.pinned));
  DSEC_CO_ASSIGN(Plan plan, make_plan(request.spec, std::move(stack)));
  DSEC_CO_ASSIGN(plan.gpus, co_await await_gpus(request.spec, request.count, attempt));
  const Admission::Demand demand = {request.count, request.spec.memory_limit_mb,
                                    tenant_of(caller.project)};
  DSEC_CO_TRY(co_await admission_.acquire(demand, attempt.room_by(), attempt.wake));
  co_return plan;
}

// Admission comes first, so that forks in its queue hold no snapshots.
Task<Result<Plan>> Planner::plan_fork(const Caller& caller, const std::string& parent,
                                      int64_t count, bool bare, const Attempt& attempt) {
  DSEC_CO_ASSIGN(const SandboxPtr sandbox, co_await lifecycle_.find(caller, parent));
  const Result<> running = sandbox->begin_call();
  if (!sandbox->is_kept()) DSEC_CO_TRY(running);
  const Defer end_call([&] {
    if (running) sandbox->end_call();
  });
  const SandboxSpec spec = sandbox->record().info.spec;
  if (spec.gpus && sandbox->gpus()) {
    if (Result<> possible = gpus_.check_possible(*spec.gpus, count + 1); !possible)
      co_return with_context(possible.error(), "a fork needs GPUs beside its parent's");
  }
  DSEC_CO_ASSIGN(auto gpus, co_await await_gpus(spec, count, attempt));
  const Admission::Demand demand = {count, spec.memory_limit_mb, tenant_of(caller.project)};
  DSEC_CO_TRY(co_await admission_.acquire(demand, attempt.deadline, attempt.wake));
  Defer give_places_back([&] { admission_.release(demand); });
  backends::Origin origin;
  if (spec.backend != BackendKind::container && running && !bare) {
    DSEC_CO_ASSIGN(origin,
                   co_await snapshots_.save_whole(sandbox, attempt.deadline, attempt.abandoned));
  }
  Result<LayerStack> beneath = sandbox->stack();
  if (!origin)
    beneath = co_await snapshots_.stack_for_forks(sandbox, attempt.deadline, attempt.abandoned);
  DSEC_CO_ASSIGN(LayerStack stack, std::move(beneath));
  // Its network rules may have changed meanwhile.
  const SandboxSpec now = spec_of_a_copy(sandbox->record().info.spec);
  DSEC_CO_ASSIGN(Plan plan, make_plan(bare ? made_bare(now) : now, std::move(stack)));
  plan.is_fork = true;
  plan.launch.origin = std::move(origin);
  plan.gpus = std::move(gpus);
  give_places_back.cancel();
  co_return plan;
}

// It waits only for other graders: a node may be full of sandboxes that all wait to be graded.
Task<Result<Plan>> Planner::plan_grader(const Caller& caller, const PlanGrader& plan,
                                        const Attempt& attempt) {
  const Admission::Demand one = {.tenant = tenant_of(caller.project)};
  DSEC_CO_TRY(co_await graders_.acquire(one, attempt.deadline, attempt.wake));
  Result<Plan> planned = co_await plan(attempt.deadline, attempt.abandoned);
  if (planned && planned->gpus.empty()) {
    auto gpus = co_await await_gpus(planned->launch.spec, 1, attempt);
    if (gpus) {
      planned->gpus = std::move(*gpus);
    } else {
      planned = Failure(gpus.error());
    }
  }
  planned ? admission_.take_over(planned->launch.spec.memory_limit_mb) : graders_.release(one);
  co_return planned;
}

Task<Result<>> Planner::equip(const Caller& caller, Plan& plan) {
  SandboxSpec& spec = plan.launch.spec;
  plan.launch.project = caller.project;
  if (spec.pids_limit > most_pids_) {
    spec.pids_limit = most_pids_;
    plan.warnings.push_back(
        concat("pids_limit was lowered to ", most_pids_, ", a quarter of the host's pids"));
  }
  DSEC_CO_TRY(networks_.add_to(plan, caller));
  DSEC_CO_ASSIGN(plan.launch.mounts, grant_mounts(bind_dirs_, caller.project, spec.mounts));
  if (!spec.group) co_return Result<>();
  SandboxPtr beside;
  if (spec.group->beside) {
    DSEC_CO_ASSIGN(beside, co_await lifecycle_.find_as_it_is(caller, *spec.group->beside));
    DSEC_CO_TRY(beside->check_running());
  }
  DSEC_CO_ASSIGN(const GroupPlace place, lifecycle_.groups().take_seat(beside.get(), *spec.group));
  plan.group = place;
  plan.on_launch = [this, place](const std::string& cell) {
    return networks_.join_group(place, cell);
  };
  co_return Result<>();
}

}  // namespace dsec::node
