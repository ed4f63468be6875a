#include "node/creation/creator.h"

#include <algorithm>

#include "async/for_each.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "jail/helper/protected_paths.h"
#include "json/json.h"
#include "model/validate.h"
#include "node/creation/cohort_start.h"
#include "node/disks/queued_work.h"

namespace dsec::node {
namespace {

constexpr size_t most_early_cancels = 16384;

// A worker's keys and request ids are its own: others may run the same program.
std::optional<std::string> key_for(const Caller& caller, const std::optional<std::string>& key) {
  return key && caller.is_worker() ? concat(caller.principal, std::string(1, '\0'), *key) : key;
}

void count_create(Tally& tally, const CreateRequest& request,
                  const Result<std::vector<SandboxInfo>>& made, Clock::time_point began) {
  if (made) {
    tally.note_create(seconds_since(began));
  } else if (!request.offer || made.error().code != ErrorCode::overloaded) {
    // An offer that is refused goes on to another node.
    tally.note_failed_create(made.error());
  }
}

Failure blame(const Error& error, const Plan& plan, const Shortages& shortages) {
  const TimeSpan span = {plan.health.mounted_at, unix_seconds()};
  if (error.cause == Cause::sandbox && !shortages.check_failure_is_its_own(span))
    return overloaded("the node was out of disk or pids as the sandbox started: " + error.message);
  return Failure(jail::blame_unprotectable_path(error));
}

}  // namespace

// Stored with a key. Parsing and printing it again keeps it comparable when specs gain fields.
std::string Creator::Order::essence() const {
  return json::dump(Order{{.spec = request.spec, .count = request.count}, parent, bare});
}

Task<Result<Creator::Infos>> Creator::create(const Caller& caller, const CreateRequest& request) {
  DSEC_CO_TRY(validate(request));
  DSEC_CO_TRY(jail::check_protected_paths(request.spec.protected_paths));
  Order order = {.request = request};
  order.request.key = key_for(caller, request.key);
  order.request.request_id = key_for(caller, request.request_id);
  if (caller.is_worker()) {
    if (request.spec.job && request.spec.job != caller.job)
      co_return permission_denied("a worker makes sandboxes only in its own job");
    order.request.spec.job = caller.job;
  }
  co_return co_await attend(caller, order);
}

Task<Result<Creator::Infos>> Creator::fork(const Caller& caller, const std::string& parent,
                                           const ForkRequest& request) {
  DSEC_CO_TRY(validate(request));
  Order order;
  order.request.count = request.count;
  order.request.timeout = request.timeout;
  order.request.request_id = key_for(caller, request.request_id);
  order.request.key = key_for(caller, request.key);
  order.parent = parent;
  order.bare = request.bare;
  if (order.bare && caller.is_worker())
    co_return permission_denied("a worker makes sandboxes only in its own job");
  co_return co_await attend(caller, order);
}

Caller Creator::owner_of_graders(const Caller& caller) {
  return {caller.principal, Quotas::graders_of(caller.project)};
}

Task<Result<std::string>> Creator::start_grader(const Caller& caller, const SandboxSpec& graded,
                                                const PlanGrader& plan,
                                                const std::optional<std::string>& request_id,
                                                double timeout) {
  Order order = {.grader = plan};
  order.request.spec = graded;
  order.request.timeout = timeout;
  order.request.request_id = key_for(caller, request_id);
  DSEC_CO_ASSIGN(const Infos made, co_await attend(caller, order));
  co_return made.at(0).id;
}

Task<> Creator::end_grader(std::string id) {
  if (const SandboxPtr grader = lifecycle_.registry().find(id)) {
    // The sweep tries again.
    const Result<> ended = co_await lifecycle_.end(grader, EndReason::stopped);
    if (!ended) log_error("could not remove a grading sandbox: " + ended.error().message);
  }
  graders_.release({});
}

Task<Result<Creator::Infos>> Creator::attend(const Caller& caller, const Order& order) {
  const Clock::time_point began = Clock::now();
  const CreateRequest& request = order.request;
  const Attempt attempt = {.deadline = after_seconds(request.timeout),
                           .patience = request.offer ? request.offer->patience : request.timeout};
  const Name id_name(caller.project, request.request_id.value_or(""));
  const Name key_name(caller.project, request.key.value_or(""));

  std::unique_lock lock(mutex_);
  while (by_key_.contains(key_name)) {
    const Event other = by_key_.at(key_name).over;
    lock.unlock();
    const bool ended = co_await other.wait(attempt.deadline);
    if (!ended) co_return overloaded("the create with this key was still under way at the timeout");
    lock.lock();
  }
  auto listed = by_request_id_.end();
  if (request.request_id) {
    if (std::erase(cancelled_early_, id_name) > 0) co_return create_cancelled();
    if (!request.offer && by_request_id_.contains(id_name))
      co_return invalid_request(concat("the request_id ", quote(id_name.second), " is in use"));
    listed = by_request_id_.emplace(id_name, attempt);
  }
  if (request.key) by_key_.emplace(key_name, attempt);
  lock.unlock();
  const Defer leave([&] {
    const std::lock_guard again(mutex_);
    if (request.request_id) by_request_id_.erase(listed);
    by_key_.erase(key_name);
    attempt.abandoned.set();
    attempt.over.set();
  });

  if (request.key) {
    DSEC_CO_ASSIGN(std::optional<Infos> earlier, co_await find_earlier(caller, order));
    if (earlier) co_return std::move(*earlier);
  }
  Task<Result<Infos>> making = request.offer
                                   ? consider_offer(caller, order, *request.offer, attempt)
                                   : make_within_quota(caller, order, attempt);
  Result<Infos> made = co_await std::move(making);
  if (!order.grader) count_create(lifecycle_.tally(), request, made, began);
  co_return made;
}

Task<Result<Creator::Infos>> Creator::consider_offer(const Caller& caller, const Order& order,
                                                     const Offer& offer, const Attempt& attempt) {
  const std::optional<std::string>& key = order.request.key;
  const Name name(caller.project, key.value_or(""));
  Result<Infos> made = overloaded("the node has passed this create on");
  if (!offer.only_repeats && !refusals_.covers(name, offer.turn)) {
    // The API server has checked the quota, with the counts of all nodes.
    Quotas& quotas = lifecycle_.quotas();
    quotas.take_over(caller.project, order.request.spec, order.request.count);
    made = co_await make_cohort(caller, order, attempt);
    if (!made) quotas.release(caller.project, order.request.spec, order.request.count);
  }
  if (key && !made && made.error().code == ErrorCode::overloaded) refusals_.add(name, offer.turn);
  co_return made;
}

Task<Result<std::optional<Creator::Infos>>> Creator::find_earlier(const Caller& caller,
                                                                  const Order& order) {
  const std::string key = order.request.key.value_or("");
  auto look_up = [&]() -> Result<std::optional<Infos>> {
    DSEC_ASSIGN(const std::optional<Cohort> cohort, records_.find_key(caller.project, key));
    if (!cohort) return std::nullopt;
    Infos infos;
    for (const std::string& id : cohort->ids) {
      DSEC_ASSIGN(std::optional<Record> record, records_.find(id));
      if (record) infos.push_back(std::move(record->info));
    }
    if (infos.empty()) return std::nullopt;
    DSEC_ASSIGN(const auto first, json::parse<Order>(cohort->request, json::Unknown::ignore));
    if (first.essence() != order.essence()) {
      return invalid_request(concat("the key ", quote(key), " was used with other arguments"));
    }
    if (infos.size() < cohort->ids.size()) {
      return not_found(concat("some sandboxes of the key ", quote(key), " ended over a day ago"));
    }
    return infos;
  };
  co_return co_await lifecycle_.with_records(look_up);
}

Task<Result<Creator::Infos>> Creator::make_grader_in_turn(const Caller& caller, const Order& order,
                                                          const Attempt& attempt) {
  Quotas& quotas = lifecycle_.quotas();
  for (;;) {
    const Result<> reserved = quotas.reserve_grader(caller.project, order.request.spec);
    if (reserved) break;
    if (Clock::now() >= attempt.deadline) DSEC_CO_TRY(reserved);
    const bool is_cancelled = co_await attempt.abandoned.wait(after_seconds(queue_check_seconds));
    if (is_cancelled) co_return create_cancelled();
  }
  // From then on the sandbox counts for itself.
  const Defer give_back(
      [&] { quotas.release(Quotas::graders_of(caller.project), order.request.spec, 1); });
  co_return co_await make_cohort(caller, order, attempt);
}

// Before anything else, so that a project has no more waiting than it may have.
Task<Result<Creator::Infos>> Creator::make_within_quota(const Caller& caller, const Order& order,
                                                        const Attempt& attempt) {
  if (order.grader) co_return co_await make_grader_in_turn(caller, order, attempt);
  SandboxSpec spec = order.request.spec;
  if (order.parent) {
    DSEC_CO_ASSIGN(const SandboxPtr parent,
                   co_await lifecycle_.find_as_it_is(caller, *order.parent));
    spec = parent->record().info.spec;
  }
  Quotas& quotas = lifecycle_.quotas();
  // In a cluster, an API server has checked a client's fork with fresher counts.
  const bool counts_other_nodes = caller.is_worker() || !order.parent;
  DSEC_CO_ASSIGN(const Deadline start, quotas.reserve(caller.project, spec, order.request.count,
                                                      attempt.deadline, counts_other_nodes));
  Defer give_back([&] {
    if (!attempt.launched.is_set()) quotas.refund_turn(caller.project, order.request.count);
    quotas.release(caller.project, spec, order.request.count);
  });
  if (start > Clock::now()) {
    const bool is_cancelled = co_await attempt.abandoned.wait(start);
    if (is_cancelled) co_return create_cancelled();
  }
  DSEC_CO_ASSIGN(Infos made, co_await make_cohort(caller, order, attempt));
  give_back.cancel();
  co_return made;
}

Task<Result<Creator::Infos>> Creator::make_cohort(const Caller& caller, const Order& order,
                                                  const Attempt& attempt) {
  const CreateRequest& request = order.request;
  Task<Result<Plan>> planning =
      order.grader   ? planner_.plan_grader(caller, order.grader, attempt)
      : order.parent ? planner_.plan_fork(caller, *order.parent, request.count, order.bare, attempt)
                     : planner_.plan_create(caller, request, attempt);
  Result<Plan> planned = co_await std::move(planning);
  if (!planned)
    co_return attempt.abandoned.is_set() ? create_cancelled() : Failure(planned.error());
  Plan& plan = *planned;
  plan.launch.deadline = attempt.deadline;
  plan.timeout = request.timeout;
  plan.health = {&catalog_, plan.launch.layers.images, unix_seconds()};
  Defer give_places_back([&] {
    admission_.release({request.count, plan.launch.spec.memory_limit_mb});
    if (order.grader) graders_.release({});
    if (plan.group) lifecycle_.groups().give_up(*plan.group);
  });

  DSEC_CO_TRY(co_await planner_.equip(caller, plan));
  attempt.launched.set();
  const LaunchTurns turns = {launches_, tenant_of(caller.project)};
  const auto started =
      co_await start_cohort(backend_, plan, request.count, attempt.abandoned, turns);
  if (!started) co_return blame(started.error(), plan, lifecycle_.shortages());
  const std::vector<std::string>& handles = *started;
  std::vector<Record> records;
  records.reserve(handles.size());
  for (const std::string& handle : handles)
    records.push_back(record_for(caller, order, plan, handle));
  for (size_t index = 0; index < plan.gpus.size(); ++index)
    records[index].info.gpus = plan.gpus[index]->names;
  auto write = [&] { return records_.add(records, request.key ? order.essence() : ""); };
  Result<> recorded;
  if (!order.grader) recorded = co_await lifecycle_.with_records(write);
  if (!recorded) {
    co_await discard_cohort(backend_, handles);
    co_return Failure(recorded.error());
  }

  give_places_back.cancel();
  if (!order.grader) lifecycle_.tally().note_made(plan.launch.spec.backend, request.count);
  Infos infos;
  for (Record& record : records) {
    const gpu::Lease gpus = plan.gpus.empty() ? nullptr : plan.gpus[infos.size()];
    infos.push_back(record.info);
    if (order.grader) lifecycle_.quotas().take_over(record.project, record.info.spec);
    const auto sandbox = std::make_shared<Sandbox>(std::move(record), plan.stack, catalog_,
                                                   request.request_id.value_or(""));
    sandbox->hold_gpus(gpus);
    lifecycle_.enrol(sandbox);
  }
  co_return infos;
}

Record Creator::record_for(const Caller& caller, const Order& order, const Plan& plan,
                           std::string handle) const {
  Record record = {.project = (order.grader ? owner_of_graders(caller) : caller).project,
                   .handle = std::move(handle),
                   .key = order.request.key,
                   .mounted_at = plan.health.mounted_at,
                   .snapshots = digests_of(plan.stack.snapshots),
                   .baseline = digests_of(plan.stack.baseline),
                   .info = {.id = random_hex(sandbox_random_digits) + node_,
                            .node = node_,
                            .backend = std::string(name_of(plan.launch.spec.backend)),
                            .state = SandboxState::running,
                            .created_at = unix_seconds(),
                            .spec = plan.launch.spec,
                            .warnings = plan.warnings,
                            .forked_from = order.parent,
                            .group = plan.group}};
  if (plan.launch.spec.main) record.info.main.emplace();
  settle_ends_at(record);
  record.info.accelerator = backend_.accelerator(record.handle);
  for (const auto& image : plan.stack.images)
    record.info.image_digests.push_back(image->info.digest);
  return record;
}

Task<Result<>> Creator::cancel(const Caller& caller, const std::string& request_id) {
  DSEC_CO_TRY(validate_name("request_id", request_id));
  const Name name(caller.project, key_for(caller, request_id).value_or(""));
  std::vector<Attempt> attempts;
  {
    const std::lock_guard lock(mutex_);
    for (auto [at, end] = by_request_id_.equal_range(name); at != end; ++at)
      attempts.push_back(at->second);
    if (attempts.empty()) {
      // The create travels on another connection, and may be overtaken.
      cancelled_early_.push_back(name);
      if (cancelled_early_.size() > most_early_cancels) cancelled_early_.pop_front();
    }
  }
  for (const Attempt& attempt : attempts) {
    attempt.abandoned.set();
    attempt.pinned.set();
    attempt.wake.set();
  }
  for (const Attempt& attempt : attempts) co_await attempt.over.wait();

  // It may have finished first, with its reply unread.
  std::vector<SandboxPtr> made = lifecycle_.registry().all();
  const std::string graders = owner_of_graders(caller).project;
  // Of a create that an earlier server finished, only the key that a client makes up is left.
  const std::optional<std::string> own_key = key_for(caller, "auto-" + request_id);
  std::erase_if(made, [&](const SandboxPtr& sandbox) {
    return (sandbox->was_adopted() ? sandbox->record().key != own_key
                                   : sandbox->request_id() != name.second) ||
           (sandbox->project() != caller.project && sandbox->project() != graders);
  });
  Result<> outcome;
  const std::function<Task<>(size_t)> stop = [&](size_t index) -> Task<> {
    const Result<> ended = co_await lifecycle_.end(made[index], EndReason::stopped);
    if (!ended) outcome = ended;
  };
  co_await for_each_index(made.size(), launches_at_once, stop);
  co_return outcome;
}

}  // namespace dsec::node
