#include "leaks/sweep.h"

#include "async/text_source.h"
#include "base/random.h"
#include "base/text.h"
#include "leaks/sweeper/protocol.h"
#include "model/validate.h"

extern "C" const char dsec_sweep_begin[];
extern "C" const char dsec_sweep_end[];

namespace dsec::leaks {
namespace {

constexpr double longest_sweep_seconds = 1800;
constexpr size_t longest_message = 2 * KiB;

Result<> check_ending(const CommandResult& result) {
  if (result.outcome == Outcome::timed_out) {
    return invalid_request(concat("the files took over ", longest_sweep_seconds, " s to examine"));
  }
  if (result.outcome == Outcome::out_of_memory) {
    return invalid_request("examining the files took more memory than the sandbox has");
  }
  if (result.truncated) return invalid_request("there are too many leaks to list");
  if (result.exit_code == 0) return {};
  const std::string message = result.stderr_data.data.substr(0, longest_message);
  if (result.exit_code == exit_refused) return invalid_request(message);
  return platform_fault(
      concat("dsec-sweep ended with ", result.exit_code.value_or(0), ": ", quote(message)));
}

Result<std::vector<Leak>> leaks_in(std::string_view report) {
  const std::vector<std::string_view> fields = split(report, '\0');
  Failure malformed = caused_by(Cause::sandbox, platform_fault("dsec-sweep's report is malformed"));
  if (fields.size() % 3 != 1) return malformed;
  std::vector<Leak> leaks;
  for (size_t at = 0; at + 3 < fields.size(); at += 3) {
    const std::optional<LeakKind> kind = enum_named<LeakKind>(fields[at]);
    if (!kind) return malformed;
    const std::string_view path = fields[at + 1].empty() ? "/" : fields[at + 1];
    leaks.push_back({*kind, {std::string(path)}, std::string(fields[at + 2])});
  }
  return leaks;
}

}  // namespace

Task<Result<std::vector<Leak>>> sweep(Sandboxes& sandboxes, const Caller& caller,
                                      const std::string& sandbox, const SweepOrder& order) {
  // No snapshot has /dev.
  const FileRequest file = {
      .path = "/dev/.dsec-sweep-" + random_hex(16), .user = "0:0", .mode = 0700};
  CommandSpec command = {
      .argv = {file.path, std::string(order.scrub ? scrub_mode : audit_mode), order.workdir},
      .cwd = "/",
      .user = "0:0",
      .timeout = longest_sweep_seconds,
      .max_output_bytes = max_output_limit};
  command.argv.insert(command.argv.end(), order.keep.begin(), order.keep.end());

  TextSource program(std::string_view{dsec_sweep_begin, dsec_sweep_end});
  DSEC_CO_TRY(co_await sandboxes.write_file(caller, sandbox, file, program));
  const Result<CommandResult> result = co_await sandboxes.run(caller, sandbox, command);
  // It removes itself once it runs.
  if (!result || result->exit_code != 0)
    best_effort(co_await sandboxes.remove(caller, sandbox, file));
  if (!result) co_return Failure(result.error());
  DSEC_CO_TRY(check_ending(*result));
  co_return leaks_in(result->stdout_data.data);
}

}  // namespace dsec::leaks
