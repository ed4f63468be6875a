#include "node/grading/verifier.h"

#include "base/text.h"
#include "node/grading/grade_rules.h"

namespace dsec::node {
namespace {

// Nothing if the verifier left no regular file there.
Task<Result<std::optional<std::string>>> fetch(Sandboxes& sandboxes, const Caller& owner,
                                               const std::string& grader, const std::string& path,
                                               uint64_t room) {
  const FileRequest request = {.path = path};
  const auto source = co_await sandboxes.read_file(owner, grader, request);
  if (!source) {
    const ErrorCode code = source.error().code;
    if (code == ErrorCode::not_found || code == ErrorCode::invalid_request ||
        code == ErrorCode::permission_denied) {
      co_return std::nullopt;
    }
    co_return Failure(source.error());
  }
  std::string contents;
  std::string piece(64 * KiB, '\0');
  for (;;) {
    DSEC_CO_ASSIGN(const size_t count, co_await (*source)->read(piece));
    if (count == 0) co_return contents;
    contents.append(piece, 0, count);
    if (contents.size() <= room) continue;
    co_return caused_by(Cause::sandbox,
                        quota_exceeded(concat("the files to fetch pass ", most_file_bytes / MiB,
                                              " MiB at ", quote(path))));
  }
}

Task<Result<>> run_and_fetch(Sandboxes& sandboxes, const Caller& owner, const std::string& grader,
                             const GradeRequest& request, GradingLayer& layer) {
  GradeResult& graded = layer.graded;
  const CommandSpec command = command_for(request);
  Result<CommandResult> ran = co_await sandboxes.run(owner, grader, command);
  if (!ran && layer.changes_users && ran.error().cause == Cause::caller &&
      ran.error().code != ErrorCode::sandbox_gone) {
    ran.error().cause = Cause::sandbox;
  }
  DSEC_CO_ASSIGN(graded.result, std::move(ran));
  uint64_t room = most_file_bytes;
  for (const std::string& path : request.fetch) {
    DSEC_CO_ASSIGN(std::optional<std::string> contents,
                   co_await fetch(sandboxes, owner, grader, path, room));
    if (!contents) continue;
    room -= contents->size();
    graded.files.push_back({path, {std::move(*contents)}});
  }
  co_return Result<>();
}

// As it is, the caller would take it for the end of the agent's sandbox.
Failure explain_end(const Error& gone) {
  if (gone.reason == EndReason::stopped) return invalid_request("the grade was cancelled");
  const std::string_view reason = name_of(gone.reason.value_or(EndReason::node_lost));
  Failure failure = platform_fault(concat("the grading sandbox ended early (", reason, ")"));
  if (gone.cause == Cause::sandbox) failure.error().cause = Cause::sandbox;
  return failure;
}

}  // namespace

Task<Result<>> run_verifier(Sandboxes& sandboxes, const Caller& owner, const std::string& grader,
                            const GradeRequest& request, GradingLayer& layer) {
  Result<> done = co_await run_and_fetch(sandboxes, owner, grader, request, layer);
  if (done) co_return done;
  if (done.error().code == ErrorCode::sandbox_gone) done = explain_end(done.error());
  // The agent's sandbox is as it was.
  if (done.error().cause == Cause::platform) done.error().retryable = true;
  co_return done;
}

}  // namespace dsec::node
