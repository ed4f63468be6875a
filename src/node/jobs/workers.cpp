#include "node/jobs/workers.h"

#include <algorithm>

#include "base/log.h"
#include "node/history/annotations.h"

namespace dsec::node {
namespace {

constexpr std::string_view workers_prefix = "workers/";
constexpr std::string_view worker_process = "worker";
constexpr int64_t most_worker_output = 64 * KiB;

// An annotation, by which a repeat knows a worker whose result is long acknowledged.
constexpr std::string_view worker_mark = "dsec.worker";

std::string worker_key(const std::string& id) { return concat(workers_prefix, id); }

}  // namespace

Result<> Workers::load() {
  DSEC_TRY(queue_.recover());
  DSEC_ASSIGN(auto stored, store_.scan<Worker>(std::string(workers_prefix)));
  for (auto& [key, worker] : stored)
    workers_[key.substr(workers_prefix.size())] = std::move(worker);
  DSEC_ASSIGN(const auto results, queue_.all());
  for (const auto& [key, result] : results) {
    DSEC_TRY(amend(result.worker, [](Worker& worker) { worker.has_reported = true; }));
    last_moment_ = std::max(last_moment_, result.ended_at);
  }
  return {};
}

void Workers::attend_adopted() {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, worker] : workers_) detach(loops_.next(), attend(id, worker));
}

std::optional<Workers::Worker> Workers::find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = workers_.find(id);
  return found == workers_.end() ? std::nullopt : std::optional(found->second);
}

Result<> Workers::amend(const std::string& id, const std::function<void(Worker&)>& change) {
  std::unique_lock lock(mutex_);
  const auto found = workers_.find(id);
  if (found == workers_.end()) return {};
  change(found->second);
  const Worker changed = found->second;
  lock.unlock();
  return store_.put(worker_key(id), changed);
}

Task<Result<>> Workers::start(const Caller& caller, const JobName& name,
                              const WorkerRequest& request) {
  const std::string& id = request.sandbox;
  CommandSpec command = request.command;
  DSEC_CO_TRY(validate(command));
  if (command.script || command.terminal || command.lossless || command.id || command.key)
    co_return invalid_request("a worker takes argv, and no terminal, lossless, id or key");
  command.id = command.key = worker_process;
  command.max_output_bytes = std::min(command.max_output_bytes, most_worker_output);
  const Worker worker = {.name = name, .to_start = command};

  DSEC_CO_ASSIGN(const HistoryPtr history, co_await trajectories_.find(caller, id));
  if (history->log().heading().sandbox.spec.job != name.job)
    co_return invalid_request(concat("sandbox ", id, " is not in the job ", quote(name.job)));
  const Result<SandboxPtr> sandbox = co_await lifecycle_.find_as_it_is(caller, id);
  auto enrol = [&]() -> Result<bool> {
    DSEC_ASSIGN(const StringMap annotations, load_annotations(store_, id));
    if (find(id) || annotations.contains(std::string(worker_mark))) return false;
    DSEC_TRY(sandbox);
    DSEC_TRY((*sandbox)->check_running());
    DSEC_TRY(store_.put(worker_key(id), worker));
    const std::lock_guard lock(mutex_);
    workers_[id] = worker;
    return true;
  };
  DSEC_CO_ASSIGN(const bool is_new, co_await store_.run(enrol));
  if (is_new) detach(loops_.next(), attend(id, worker));
  co_return Result<>();
}

Result<> Workers::check(const Caller& caller) const {
  const std::lock_guard lock(mutex_);
  const auto found = workers_.find(caller.principal);
  if (found != workers_.end() && !found->second.has_reported) return {};
  return unauthenticated("this token ended with its worker");
}

bool Workers::keeps(const Sandbox& sandbox) const {
  const std::lock_guard lock(mutex_);
  return sandbox.job() && std::ranges::any_of(workers_, [&](const auto& entry) {
           return std::ranges::count(entry.second.sandboxes, sandbox.id()) > 0;
         });
}

Task<Result<>> Workers::note_made(const Caller& caller, const std::vector<SandboxInfo>& made) {
  if (!caller.is_worker()) co_return Result<>();
  auto write = [&] {
    return amend(caller.principal, [&](Worker& worker) {
      for (const SandboxInfo& sandbox : made) {
        if (std::ranges::count(worker.sandboxes, sandbox.id) == 0)
          worker.sandboxes.push_back(sandbox.id);
      }
    });
  };
  co_return co_await store_.run(write);
}

Task<Result<CommandResult>> Workers::run_program(const Caller& owner, const std::string& id) {
  if (const std::optional<CommandSpec> command = find(id).value_or(Worker()).to_start) {
    const std::string mark(worker_mark);
    const std::string value = "true";
    DSEC_CO_TRY(co_await trajectories_.annotate(owner, id, mark, value));
    DSEC_CO_TRY(co_await commands_.spawn(owner, id, *command));
    // If this is lost, the key keeps the next server from starting it again.
    auto write = [&] { return amend(id, [](Worker& worker) { worker.to_start.reset(); }); };
    best_effort(co_await store_.run(write));
  }
  DSEC_CO_ASSIGN(SandboxPtr sandbox, co_await lifecycle_.find_as_it_is(owner, id));
  const std::string process(worker_process);
  co_return co_await commands_.wait_as_it_is(std::move(sandbox), process);
}

double Workers::next_moment() {
  constexpr double step = 2e-6;  // so that no two round to one stamp
  last_moment_ = std::max(unix_seconds(), last_moment_ + step);
  return last_moment_;
}

Result<> Workers::report(const std::string& id, const Result<CommandResult>& ending) {
  const Worker worker = find(id).value_or(Worker());
  RolloutResult result = {.worker = id, .sandboxes = worker.sandboxes, .ended_at = next_moment()};
  if (ending) {
    result.result = *ending;
  } else {
    result.error = ending.error();
  }
  DSEC_TRY(queue_.push(worker.name, std::move(result)));
  // If this is lost, the next server learns it from the result.
  best_effort(amend(id, [](Worker& reported) { reported.has_reported = true; }));
  return {};
}

// Such an error is about the node's call, and not about the worker's program.
bool Workers::may_pass(const std::string& id, const Error& error) const {
  const SandboxPtr sandbox = lifecycle_.registry().find(id);
  return sandbox && sandbox->check_running() &&
         (error.code == ErrorCode::overloaded || error.system_errno != 0);
}

Task<> Workers::stop_unless_kept(const std::string& id, EndReason reason) {
  if (const SandboxPtr sandbox = lifecycle_.registry().find(id); sandbox && !sandbox->is_kept())
    best_effort(co_await lifecycle_.end(sandbox, reason));
}

Task<> Workers::attend(std::string id, Worker worker) {
  const Caller owner = {.principal = "node", .project = worker.name.project};
  if (!worker.has_reported) {
    Result<CommandResult> ending = co_await run_program(owner, id);
    while (!ending && may_pass(id, ending.error())) {
      co_await sleep_until(after_seconds(1));
      ending = co_await run_program(owner, id);
    }
    if (!ending || ending->exit_code != 0) {
      // It cannot stop them itself, and under a lease nothing else would.
      const Worker failed = find(id).value_or(Worker());
      const bool is_expired = !ending && ending.error().reason == EndReason::lease_expired;
      const EndReason reason = is_expired ? EndReason::lease_expired : EndReason::stopped;
      for (const std::string& made : failed.sandboxes) co_await stop_unless_kept(made, reason);
    }
    auto write = [&] { return report(id, ending); };
    for (;;) {
      const Result<> reported = co_await store_.run(write);
      if (reported) break;
      log_warning(concat("the result of worker ", id, " waits: ", reported.error().message));
      co_await sleep_until(after_seconds(5));
    }
  }
  co_await stop_unless_kept(id, EndReason::stopped);
  auto forget = [&] {
    Result<> erased = store_.raw().erase(worker_key(id));
    const std::lock_guard lock(mutex_);
    workers_.erase(id);
    return erased;
  };
  best_effort(co_await store_.run(forget));
}

Task<Result<std::vector<RolloutResult>>> Workers::results(const JobName& name, int64_t after) {
  auto read = [&] { return queue_.read(name, after); };
  co_return co_await store_.run(read);
}

Task<Result<>> Workers::ack(const JobName& name, int64_t cursor) {
  auto write = [&] { return queue_.ack(name, cursor); };
  co_return co_await store_.run(write);
}

Task<Result<StampedResults>> Workers::stamped_results(const JobName& name, int64_t after) {
  auto read = [&]() -> Result<StampedResults> {
    StampedResults found = {.through = ResultQueue::stamp_of(next_moment())};
    DSEC_ASSIGN(const int64_t first, queue_.cursor_at(name, after));
    DSEC_ASSIGN(const int64_t last, queue_.cursor_at(name, found.through));
    DSEC_ASSIGN(found.items, queue_.read(name, first));
    for (RolloutResult& item : found.items) item.cursor = ResultQueue::stamp_of(item.ended_at);
    if (first + std::ssize(found.items) < last) found.through = found.items.back().cursor;
    return found;
  };
  co_return co_await store_.run(read);
}

Task<Result<>> Workers::ack_stamp(const JobName& name, int64_t through) {
  auto write = [&]() -> Result<> {
    DSEC_ASSIGN(const int64_t cursor, queue_.cursor_at(name, through));
    return queue_.ack(name, cursor);
  };
  co_return co_await store_.run(write);
}

// On the store's thread, so that a worker counts as under way or as a result, and never as neither.
Task<Result<>> Workers::describe(const JobName& name, JobInfo& info) {
  auto count = [&]() -> Result<> {
    DSEC_ASSIGN(info.results, queue_.count(name));
    const std::lock_guard lock(mutex_);
    info.workers = std::ranges::count_if(workers_, [&](const auto& entry) {
      return !entry.second.has_reported && entry.second.name == name;
    });
    return {};
  };
  co_return co_await store_.run(count);
}

Result<std::set<std::string>> Workers::pinned() {
  std::set<std::string> ids;
  {
    // First, since a worker becomes a result.
    const std::lock_guard lock(mutex_);
    for (const auto& [id, worker] : workers_) {
      ids.insert(id);
      ids.insert(worker.sandboxes.begin(), worker.sandboxes.end());
    }
  }
  DSEC_ASSIGN(const auto results, queue_.all());
  for (const auto& [key, result] : results) {
    ids.insert(result.worker);
    ids.insert(result.sandboxes.begin(), result.sandboxes.end());
  }
  return ids;
}

}  // namespace dsec::node
