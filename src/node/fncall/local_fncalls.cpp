#include "node/fncall/local_fncalls.h"

#include <algorithm>
#include <deque>

#include "base/defer.h"
#include "base/text.h"
#include "model/validate.h"
#include "node/fncall/judge.h"

namespace dsec::node {
namespace {

constexpr size_t most_early_call_cancels = 16384;
constexpr size_t most_cases_at_once = 32;

// The errands that can be cancelled, by their request ids.
class Errands {
 public:
  // For as long as the result lives.
  Defer<std::function<void()>> enrol(Errand& errand, const std::optional<std::string>& id) {
    if (!id) return Defer<std::function<void()>>([] {});
    const std::string name = name_for(errand.caller, *id);
    const std::lock_guard lock(mutex_);
    if (cancelled_early_.contains(name)) errand.is_cancelled = true;
    return Defer<std::function<void()>>([this, entry = open_.emplace(name, &errand)] {
      const std::lock_guard again(mutex_);
      open_.erase(entry);
    });
  }

  void cancel(const Caller& caller, const std::string& id) {
    const std::string name = name_for(caller, id);
    const std::lock_guard lock(mutex_);
    const auto [first, last] = open_.equal_range(name);
    for (auto at = first; at != last; ++at) at->second->is_cancelled = true;
    // The call travels on another connection, and may be overtaken.
    if (first != last || !cancelled_early_.insert(name).second) return;
    early_order_.push_back(name);
    if (early_order_.size() <= most_early_call_cancels) return;
    cancelled_early_.erase(early_order_.front());
    early_order_.pop_front();
  }

 private:
  static std::string name_for(const Caller& caller, const std::string& id) {
    return concat(caller.project, "\n", caller.is_worker() ? caller.principal : "", "\n", id);
  }

  std::mutex mutex_;
  std::multimap<std::string, Errand*> open_;
  std::set<std::string> cancelled_early_;
  std::deque<std::string> early_order_;
};

Deadline deadline_after(std::optional<double> seconds) {
  return seconds ? after_seconds(*seconds) : never;
}

std::vector<PlacedFile> compiled_among(const Compiled& compiled,
                                       std::span<const std::string> paths) {
  std::vector<PlacedFile> files;
  for (const backends::StepOutput& file : compiled.files) {
    if (std::ranges::count(paths, file.path) > 0) files.push_back({file.path, {file.content}});
  }
  return files;
}

class NodeFnCalls final : public LocalFnCalls {
 public:
  NodeFnCalls(FnCallSettings settings, const std::string& state_dir, const Parts& parts,
              std::unique_ptr<backends::StepRunner> runner, const FairQueue::Limits& limits)
      : settings_(std::move(settings)),
        runner_(std::move(runner)),
        executor_({*runner_, parts.catalog, parts.gpus, parts.shortages}, limits),
        builder_(settings_, parts.catalog, executor_),
        cases_(state_dir + "/cases", settings_.case_cache_mb * MiB),
        judge_parts_{builder_, executor_, cases_,
                     std::clamp<size_t>(limits.running / 2, 1, most_cases_at_once)} {}

  Result<> start() const { return cases_.start(); }

  Task<Result<FnCallResult>> run(const Caller& caller, const FnCallRequest& request) override {
    DSEC_CO_TRY(validate(request));
    const FnCallSpec& spec = request.spec;
    Errand errand = {caller, deadline_after(request.timeout)};
    const auto enrolled = errands_.enrol(errand, request.request_id);
    DSEC_CO_ASSIGN(const auto built, co_await builder_.build(errand, spec));
    FnCallResult result = {.compile = built.compile};
    if (!built.can_run() || spec.compile_only) {
      if (built.compile) result.files = compiled_among(*built.program.compiled, spec.fetch_files);
      co_return result;
    }

    StepExecutor::Turn turn = {.step = built.program.run_step(), .gpus = built.program.gpus()};
    turn.step.input = spec.stdin_data.data;
    turn.step.fetch = spec.fetch_files;
    DSEC_CO_ASSIGN(backends::StepResult done, co_await executor_.run(errand, built.program, turn));
    result.run = std::move(done.result);
    for (backends::StepOutput& file : done.fetched)
      result.files.push_back({std::move(file.path), {std::move(file.content)}});
    co_return result;
  }

  Task<Result<JudgeResult>> judge(const Caller& caller, const JudgeRequest& request) override {
    DSEC_CO_TRY(validate(request));
    Errand errand = {caller, deadline_after(request.timeout)};
    const auto enrolled = errands_.enrol(errand, request.request_id);
    co_return co_await judge_program(judge_parts_, errand, request);
  }

  Task<Result<StoredCases>> store_cases(const Caller& caller, const std::string& text) override {
    auto store = [&] { return cases_.add(caller.project, text); };
    co_return co_await storers_.run(store);
  }

  Task<Result<>> cancel(const Caller& caller, const std::string& request_id) override {
    DSEC_CO_TRY(validate_name("request_id", request_id));
    errands_.cancel(caller, request_id);
    co_return Result<>();
  }

  void shut_down() override {
    executor_.shut_down();
    storers_.stop();
    runner_->shut_down();
  }

 private:
  FnCallSettings settings_;
  std::unique_ptr<backends::StepRunner> runner_;
  StepExecutor executor_;
  ProgramBuilder builder_;
  CaseStore cases_;
  JudgeParts judge_parts_;
  Errands errands_;
  WorkerPool storers_{2};
};

}  // namespace

Result<std::unique_ptr<LocalFnCalls>> LocalFnCalls::open(FnCallSettings settings,
                                                         const std::string& state_dir,
                                                         const Parts& parts) {
  DSEC_ASSIGN(const backends::HostResources host, parts.backend.host_resources());
  const FairQueue::Limits limits = {
      .running = static_cast<size_t>(settings.max_concurrent),
      .waiting = static_cast<size_t>(settings.max_queued),
      .memory_mb = host.memory_bytes / static_cast<int64_t>(MiB) * 3 / 4};
  DSEC_ASSIGN(auto runner, backends::StepRunner::open(parts.backend.jail(), limits.running,
                                                      settings.idle_seconds));
  auto calls = std::make_unique<NodeFnCalls>(std::move(settings), state_dir, parts,
                                             std::move(runner), limits);
  DSEC_TRY(calls->start());
  return calls;
}

}  // namespace dsec::node
