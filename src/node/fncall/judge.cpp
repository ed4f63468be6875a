#include "node/fncall/judge.h"

#include <algorithm>

#include "async/for_each.h"
#include "base/text.h"
#include "guest/output_buffer.h"
#include "node/fncall/output_comparison.h"

namespace dsec::node {
namespace {

constexpr size_t most_judged_cases = 100'000;
constexpr uint64_t most_kept_bytes = 256 * MiB;
constexpr size_t longest_checker_message = KiB;

// In the order of testlib's arguments.
const std::vector<std::string>& checker_files() {
  static const std::vector<std::string> names = {"input.txt", "output.txt", "expected.txt"};
  return names;
}

// True if that dropped any.
bool keep_head_and_tail(std::string& bytes, size_t limit) {
  if (bytes.size() <= limit) return false;
  guest::OutputBuffer kept(limit);
  kept.append(bytes);
  std::string shorter = kept.head_and_tail();
  bytes.swap(shorter);
  return true;
}

// Nothing if the output has yet to be compared.
std::optional<JudgeVerdict> verdict_of_run(const RunResult& run, size_t output_limit) {
  if (std::cmp_greater(run.stdout_size, output_limit)) return JudgeVerdict::output_limit_exceeded;
  if (run.outcome == Outcome::timed_out) return JudgeVerdict::time_limit_exceeded;
  if (run.outcome == Outcome::out_of_memory) return JudgeVerdict::memory_limit_exceeded;
  if (!run.ok()) return JudgeVerdict::runtime_error;
  return std::nullopt;
}

// Python exits with 1 after any exception. An output can cause others, but hardly these.
bool is_broken_python(const RunResult& run) {
  const std::string_view said = trim(run.stderr_data.data);
  const std::string_view last_line = said.substr(said.rfind('\n') + 1);
  constexpr auto errors =
      std::to_array<std::string_view>({"SyntaxError:", "IndentationError:", "TabError:",
                                       "ImportError:", "ModuleNotFoundError:", "NameError:"});
  return std::ranges::any_of(errors,
                             [&](std::string_view error) { return last_line.starts_with(error); });
}

JudgeVerdict verdict_of_checker(const RunResult& run) {
  if (run.ok()) return JudgeVerdict::accepted;
  const bool rejects =
      run.outcome == Outcome::exited && run.exit_code <= 2 && !is_broken_python(run);
  return rejects ? JudgeVerdict::wrong_answer : JudgeVerdict::checker_error;
}

class Trial {
 public:
  Trial(const JudgeParts& parts, const Errand& errand, const JudgeRequest& request)
      : parts_(parts), errand_(errand), request_(request) {}

  Task<Result<JudgeResult>> hold() {
    DSEC_CO_TRY(find_cases());
    if (request_.checker) {
      DSEC_CO_ASSIGN(auto built, co_await parts_.builder.build(errand_, *request_.checker));
      if (!built.can_run()) {
        co_return invalid_request("the checker does not compile: " +
                                  quote(built.compile->stderr_data.data));
      }
      checker_.emplace(std::move(built.program));
    }
    DSEC_CO_ASSIGN(const auto built, co_await parts_.builder.build(errand_, request_.spec,
                                                                   request_.function.has_value()));
    JudgeResult result = {.compile = built.compile,
                          .cases = std::vector<CaseResult>(cases_.size())};
    if (!built.can_run()) {
      result.verdict = JudgeVerdict::compile_error;
      co_return result;
    }

    Result<> outcome;
    const std::function<Task<>(size_t)> attend = [&](size_t index) -> Task<> {
      if (index >= wanted_) co_return;
      const Result<> tried = co_await try_case(built.program, index, result.cases[index]);
      if (index >= wanted_) co_return;
      if (!tried) {
        outcome = tried;
        wanted_ = 0;
      } else if (request_.stop_on_failure &&
                 result.cases[index].verdict != JudgeVerdict::accepted) {
        wanted_ = index + 1;
      }
    };
    co_await for_each_index(cases_.size(), parts_.cases_at_once, attend);
    DSEC_CO_TRY(outcome);

    // Those that ran ahead of the first failure count for nothing, so timing changes no result.
    std::ranges::fill(std::span(result.cases).subspan(wanted_), CaseResult());
    const auto failed = std::ranges::find_if(result.cases, [](const CaseResult& each) {
      return each.verdict != JudgeVerdict::accepted;
    });
    if (failed != result.cases.end()) result.verdict = failed->verdict;
    co_return result;
  }

 private:
  Result<> find_cases() {
    for (const std::string& digest : request_.cases) {
      DSEC_ASSIGN(const CaseStore::Held list, parts_.cases.find(errand_.caller.project, digest));
      if (cases_.size() + list->size() > most_judged_cases)
        return invalid_request(concat("there are over ", most_judged_cases, " cases"));
      for (size_t index = 0; index < list->size(); ++index) cases_.emplace_back(list, index);
    }
    wanted_ = cases_.size();
    kept_bytes_ = std::min<size_t>(request_.keep_output_bytes, most_kept_bytes / 2 / cases_.size());
    return {};
  }

  Task<Result<>> try_case(const Program& program, size_t index, CaseResult& result) {
    JudgeCase given;
    std::string call;
    std::optional<std::string> to_check;
    StepExecutor::Turn turn = {.step = program.run_step(), .gpus = program.gpus()};
    turn.is_wanted = [&] { return index < wanted_; };
    turn.before = [&](backends::Step& step) -> Result<> {
      DSEC_ASSIGN(given, cases_[index].first->read(cases_[index].second));
      if (request_.function) call = concat(*request_.function, "\n", given.input.data);
      step.input = request_.function ? call : given.input.data;
      // A right answer is never too long.
      step.limits.output_bytes = std::max(step.limits.output_bytes, 2 * given.expected.data.size());
      step.limits.ends_at_output_limit = true;
      return {};
    };
    turn.after = [&](backends::StepResult& done) {
      std::string& output = done.result.stdout_data.data;
      if (const auto verdict = verdict_of_run(done.result, turn.step.limits.output_bytes)) {
        result.verdict = *verdict;
      } else if (checker_) {
        to_check = output;
      } else {
        const OutputRule rule = {request_.compare, request_.tolerance,
                                 request_.function.has_value()};
        const std::optional<std::string> difference =
            find_difference(output, given.expected.data, rule);
        result.verdict = difference ? JudgeVerdict::wrong_answer : JudgeVerdict::accepted;
        result.message = difference.value_or("");
      }
      for (std::string* stream : {&output, &done.result.stderr_data.data})
        done.result.truncated = keep_head_and_tail(*stream, kept_bytes_) || done.result.truncated;
    };
    DSEC_CO_ASSIGN(backends::StepResult done, co_await parts_.executor.run(errand_, program, turn));
    result.run = std::move(done.result);
    if (!to_check) co_return Result<>();
    co_return co_await ask_checker(given, *to_check, turn.is_wanted, result);
  }

  Task<Result<>> ask_checker(const JudgeCase& given, const std::string& output,
                             const std::function<bool()>& is_wanted, CaseResult& result) {
    const std::vector<std::string>& names = checker_files();
    StepExecutor::Turn turn = {.step = checker_->run_step(names),
                               .gpus = checker_->gpus(),
                               .is_wanted = is_wanted,
                               .goes_first = true};
    turn.step.files.insert(
        turn.step.files.end(),
        {{names[0], given.input.data}, {names[1], output}, {names[2], given.expected.data}});
    DSEC_CO_ASSIGN(const auto done, co_await parts_.executor.run(errand_, *checker_, turn));
    result.verdict = verdict_of_checker(done.result);
    result.message = trim(done.result.stdout_data.data + done.result.stderr_data.data);
    if (done.result.outcome != Outcome::exited)
      result.message.insert(0, concat("the checker ended as ", name_of(done.result.outcome), ". "));
    keep_head_and_tail(result.message, longest_checker_message);
    co_return Result<>();
  }

  const JudgeParts& parts_;
  const Errand& errand_;
  const JudgeRequest& request_;
  std::vector<std::pair<CaseStore::Held, size_t>> cases_;
  std::optional<Program> checker_;
  std::atomic<size_t> wanted_ = 0;  // the cases from this index on are not
  size_t kept_bytes_ = 0;
};

}  // namespace

Task<Result<JudgeResult>> judge_program(const JudgeParts& parts, const Errand& errand,
                                        const JudgeRequest& request) {
  Trial trial(parts, errand, request);
  co_return co_await trial.hold();
}

}  // namespace dsec::node
