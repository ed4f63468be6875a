#include "node/fncall/local_fncalls.h"

#include <algorithm>
#include <filesystem>

#include "model/validate.h"
#include "node/fncall/errands.h"
#include "node/fncall/judge.h"
#include "starter/protocol.h"

namespace dsec::node {
namespace {

constexpr size_t most_cases_at_once = 16;
constexpr double longest_shedding_seconds = 1;

uint64_t bytes_in(const FnCallSpec& spec) {
  uint64_t bytes = spec.code.data.size() + spec.stdin_data.data.size();
  for (const PlacedFile& file : spec.files) bytes += file.content.data.size();
  return bytes;
}

std::vector<PlacedFile> compiled_among(const Compiled& compiled,
                                       std::span<const std::string> paths) {
  const std::filesystem::path workdir = starter::workdir;
  std::map<std::filesystem::path, const std::string*> made;
  for (const backends::StepOutput& file : compiled.files) made[workdir / file.path] = &file.content;
  std::vector<PlacedFile> files;
  for (const std::string& path : paths) {
    const auto found = made.extract((workdir / path).lexically_normal());
    if (found) files.push_back({path, {*found.mapped()}});
  }
  return files;
}

void count_fncall(Tally& tally, const Result<FnCallResult>& result, double seconds) {
  if (!result) {
    tally.note_failed_fncall(result.error());
    return;
  }
  Outcome outcome = Outcome::exited;
  for (const std::optional<RunResult>* step : {&result->compile, &result->run}) {
    if (!*step) continue;
    outcome = (*step)->outcome;
    if (!(*step)->cached) seconds -= (*step)->wall_seconds;
  }
  tally.note_fncall(outcome, seconds);
}

class NodeFnCalls final : public LocalFnCalls {
 public:
  NodeFnCalls(FnCallSettings settings, const std::string& state_dir, const Parts& parts,
              std::unique_ptr<backends::StepRunner> runner, const FairQueue::Limits& limits)
      : settings_(std::move(settings)),
        tally_(parts.tally),
        runner_(std::move(runner)),
        executor_({*runner_, parts.catalog, parts.gpus, parts.shortages}, limits),
        builder_(settings_, parts.catalog, executor_),
        cases_(state_dir + "/cases", settings_.case_cache_mb * MiB),
        judge_parts_{builder_, executor_, cases_,
                     std::clamp<size_t>(limits.places / 2, 1, most_cases_at_once)},
        errands_(settings_.max_calls, limits.memory_mb * MiB / 8) {}

  Result<> start() const { return cases_.start(); }

  Task<Result<FnCallResult>> run(const Caller& caller, const FnCallRequest& request) override {
    const Clock::time_point began = Clock::now();
    Result<FnCallResult> result = co_await compile_and_run(caller, request);
    count_fncall(tally_, result, seconds_since(began));
    co_return result;
  }

  Task<Result<FnCallResult>> compile_and_run(const Caller& caller, const FnCallRequest& request) {
    DSEC_CO_TRY(validate(request));
    const FnCallSpec& spec = request.spec;
    Errand errand = {caller, request.queue_timeout};
    if (request.total_timeout) errand.deadline = after_seconds(*request.total_timeout);
    DSEC_CO_ASSIGN(const auto enrolled, errands_.enrol(errand, request.request_id, bytes_in(spec)));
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
    Result<JudgeResult> result = co_await enrol_and_judge(caller, request);
    result ? tally_.note_judging() : tally_.note_failed_fncall(result.error());
    co_return result;
  }

  Task<Result<JudgeResult>> enrol_and_judge(const Caller& caller, const JudgeRequest& request) {
    DSEC_CO_TRY(validate(request));
    Errand errand = {caller, request.queue_timeout};
    DSEC_CO_ASSIGN(const auto enrolled,
                   errands_.enrol(errand, request.request_id, bytes_in(request.spec)));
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

  void shed_calls_with_deadlines() override {
    executor_.shed_those_with_deadlines();
    const Deadline give_up = after_seconds(longest_shedding_seconds);
    // Each pause is also the time for the last replies to go out.
    for (bool had_any = errands_.any_has_a_deadline(); had_any && Clock::now() < give_up;) {
      had_any = errands_.any_has_a_deadline();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  void shut_down() override {
    executor_.shut_down();
    storers_.stop();
    runner_->shut_down();
  }

 private:
  FnCallSettings settings_;
  Tally& tally_;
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
      .places = static_cast<size_t>(settings.max_concurrent),
      .memory_mb = host.memory_bytes / static_cast<int64_t>(MiB) * 3 / 4};
  DSEC_ASSIGN(auto runner,
              backends::StepRunner::open(parts.backend.jail(),
                                         {limits.places, settings.idle_seconds,
                                          static_cast<uint64_t>(host.memory_bytes) / 8}));
  auto calls = std::make_unique<NodeFnCalls>(std::move(settings), state_dir, parts,
                                             std::move(runner), limits);
  DSEC_TRY(calls->start());
  return calls;
}

}  // namespace dsec::node
