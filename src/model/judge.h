#pragma once

#include "model/fncall.h"

namespace dsec {

// For a function, `input` is a JSON list of arguments and `expected` a JSON value.
struct JudgeCase {
  Bytes input;
  Bytes expected;

  static void fields(auto& self, auto&& visit) {
    visit("input", self.input);
    visit("expected", self.expected);
  }
};

struct StoredCases {
  std::string digest;

  static void fields(auto& self, auto&& visit) { visit("digest", self.digest); }
};

enum class Compare : uint8_t { tokens, exact, floats };
constexpr auto names_of(Compare /*tag*/) {
  return std::to_array<std::string_view>({"tokens", "exact", "float"});
}

struct JudgeRequest {
  FnCallSpec spec;
  std::vector<std::string> cases;  // digests of stored lists, which are taken in order
  Compare compare = Compare::tokens;
  double tolerance = 1e-6;  // absolute, or relative to an expected number beyond 1
  std::optional<FnCallSpec> checker;
  std::optional<std::string> function;
  bool stop_on_failure = false;
  int64_t keep_output_bytes = 4 * KiB;  // of each stream of each case, in the result
  std::optional<double> queue_timeout;
  std::optional<std::string> request_id;

  static void fields(auto& self, auto&& visit) {
    visit("spec", self.spec);
    visit("cases", self.cases);
    visit("compare", self.compare);
    visit("tolerance", self.tolerance);
    visit("checker", self.checker);
    visit("function", self.function);
    visit("stop_on_failure", self.stop_on_failure);
    visit("keep_output_bytes", self.keep_output_bytes);
    visit("queue_timeout", self.queue_timeout);
    visit("request_id", self.request_id);
  }
};

enum class JudgeVerdict : uint8_t {
  skipped,
  accepted,
  wrong_answer,
  time_limit_exceeded,
  memory_limit_exceeded,
  output_limit_exceeded,
  runtime_error,
  compile_error,
  checker_error
};
constexpr auto names_of(JudgeVerdict /*tag*/) {
  return std::to_array<std::string_view>(
      {"skipped", "accepted", "wrong_answer", "time_limit_exceeded", "memory_limit_exceeded",
       "output_limit_exceeded", "runtime_error", "compile_error", "checker_error"});
}

struct CaseResult {
  JudgeVerdict verdict = JudgeVerdict::skipped;
  std::optional<RunResult> run;
  std::string message;  // where the output differs, or what the checker said

  static void fields(auto& self, auto&& visit) {
    visit("verdict", self.verdict);
    visit("run", self.run);
    visit("message", self.message);
  }
};

struct JudgeResult {
  JudgeVerdict verdict = JudgeVerdict::accepted;  // of the compile, or the first case that failed
  std::optional<RunResult> compile;
  std::vector<CaseResult> cases;

  static void fields(auto& self, auto&& visit) {
    visit("verdict", self.verdict);
    visit("compile", self.compile);
    visit("cases", self.cases);
  }
};

}  // namespace dsec
