#include "api/sandbox_fusion/messages.h"

#include "base/text.h"
#include "json/base64.h"

namespace dsec::api::sandbox_fusion {
namespace {

// What SandboxFusion's own isolation gives.
constexpr int64_t memory_mb_with_no_limit = 4096;
constexpr int64_t most_output_bytes = 16 * MiB;

// verl waits for both timeouts and 10 s more, and tries again only if it has heard a 504 by then.
constexpr double seconds_beyond_timeouts = 9;

CommandRunResult command_result_of(RunResult run) {
  return {.status = run.outcome == Outcome::timed_out ? "TimeLimitExceeded" : "Finished",
          .execution_time = run.wall_seconds,
          .return_code = run.exit_code,
          .stdout_text = std::move(run.stdout_data.data),
          .stderr_text = std::move(run.stderr_data.data)};
}

}  // namespace

Result<FnCallRequest> to_fncall(RunCodeRequest request) {
  if (!request.code || !request.language) return invalid_request("code and language are required");
  const int64_t memory_mb = request.memory_limit_mb.value_or(-1);
  FnCallRequest call = {
      .spec = {.language = std::move(request.language),
               .code = {std::move(*request.code)},
               .stdin_data = {std::move(request.stdin_text).value_or("")},
               .fetch_files = std::move(request.fetch_files),
               .compile_timeout = request.compile_timeout,
               .run_timeout = request.run_timeout,
               .memory_limit_mb = memory_mb > 0 ? memory_mb : memory_mb_with_no_limit,
               .max_output_bytes = most_output_bytes},
      .total_timeout =
          std::max(request.compile_timeout + request.run_timeout, 0.0) + seconds_beyond_timeouts};
  for (auto& [path, encoded] : request.files) {
    if (!encoded) continue;
    // As from Python's encodebytes, or the base64 program.
    std::erase_if(*encoded, [](char letter) { return letter == '\n' || letter == '\r'; });
    std::optional<std::string> content = json::from_base64(*encoded);
    if (!content) return invalid_request(concat("the file ", quote(path), " is not in base64"));
    call.spec.files.push_back({path, {std::move(*content)}});
  }
  return call;
}

RunCodeResponse response_of(FnCallResult result) {
  RunCodeResponse response = {.status = result.run && result.run->ok() ? "Success" : "Failed"};
  if (result.run && result.run->truncated) {
    response.message =
        concat("the middle of an output was left out: stdout had ", result.run->stdout_size,
               " bytes and stderr ", result.run->stderr_size);
  }
  if (result.compile) response.compile_result = command_result_of(std::move(*result.compile));
  if (result.run) response.run_result = command_result_of(std::move(*result.run));
  for (const PlacedFile& file : result.files)
    response.files[file.path] = json::to_base64(file.content.data);
  return response;
}

RunCodeResponse response_of(const Error& error) {
  return {.status = "SandboxError", .message = error.message};
}

}  // namespace dsec::api::sandbox_fusion
