#include "model/checks.h"
#include "model/judge.h"

namespace dsec {
namespace {

using namespace checks;

constexpr size_t most_call_files = 10'000;

Result<> check_call_limits(const FnCallSpec& spec) {
  DSEC_TRY(check_seconds("compile_timeout", spec.compile_timeout));
  DSEC_TRY(check_seconds("run_timeout", spec.run_timeout));
  DSEC_TRY(check_seconds("cpu_time_limit", spec.cpu_time_limit));
  DSEC_TRY(in_range("cpu_cores_limit", spec.cpu_cores_limit, 0.01, 4096));
  DSEC_TRY(in_range("memory_limit_mb", spec.memory_limit_mb, 8, 16 << 20));
  DSEC_TRY(in_range("compile_memory_limit_mb", spec.compile_memory_limit_mb, 8, 16 << 20));
  DSEC_TRY(in_range("stack_limit_mb", spec.stack_limit_mb, 1, 16 << 10));
  DSEC_TRY(in_range("pids_limit", spec.pids_limit, 1, 4096));
  DSEC_TRY(in_range("max_output_bytes", spec.max_output_bytes, 0, max_output_limit));
  return check_gpus(spec.gpus);
}

Result<> check_call(const FnCallSpec& spec) {
  if (spec.language.has_value() != spec.command.empty() ||
      (!spec.command.empty() && !spec.code.data.empty())) {
    return invalid_request("give either a language with code, or a command");
  }
  DSEC_TRY(check_name("language", spec.language));
  DSEC_TRY(check_argv("command", spec.command));
  DSEC_TRY(check_env(spec.env));
  DSEC_TRY(in_range("the number of toolkits", spec.toolkits.size(), 0, 128));
  DSEC_TRY(in_range("the size of stdin", spec.stdin_data.data.size(), 0, max_input_bytes));
  DSEC_TRY(in_range("the number of files", spec.files.size(), 0, most_call_files));
  for (const PlacedFile& file : spec.files) DSEC_TRY(check_path("a path in files", file.path));
  DSEC_TRY(in_range("the number of fetch_files", spec.fetch_files.size(), 0, most_call_files));
  for (const std::string& path : spec.fetch_files)
    DSEC_TRY(check_path("a path in fetch_files", path));
  return check_call_limits(spec);
}

Result<> check_judged(const FnCallSpec& spec) {
  if (!spec.stdin_data.data.empty() || !spec.fetch_files.empty() || spec.compile_only)
    return invalid_request("stdin, fetch_files and compile_only do not go with a judge's cases");
  return check_call(spec);
}

}  // namespace

Result<> validate(const FnCallRequest& request) {
  DSEC_TRY(check_seconds("queue_timeout", request.queue_timeout));
  DSEC_TRY(check_name("request_id", request.request_id));
  DSEC_TRY(check_seconds("total_timeout", request.total_timeout));
  return check_call(request.spec);
}

Result<> validate(const JudgeRequest& request) {
  DSEC_TRY(check_seconds("queue_timeout", request.queue_timeout));
  DSEC_TRY(check_name("request_id", request.request_id));
  DSEC_TRY(in_range("the number of lists of cases", request.cases.size(), 1, 1024));
  DSEC_TRY(in_range("tolerance", request.tolerance, 0, 1e9));
  DSEC_TRY(in_range("keep_output_bytes", request.keep_output_bytes, 0, max_output_limit));
  DSEC_TRY(check_name("function", request.function));
  if (request.function && request.function->contains('\n'))
    return invalid_request("function must be a name");
  if (request.checker) {
    if (Result<> checked = check_judged(*request.checker); !checked)
      return with_context(std::move(checked.error()), "checker");
  }
  return check_judged(request.spec);
}

}  // namespace dsec
