#include "cli/history/retake.h"

#include "async/text_source.h"
#include "cli/connection.h"

namespace dsec::cli {
namespace {

template <class T>
Result<> keep_in(std::optional<T>& place, Task<Result<T>> call) {
  DSEC_ASSIGN(place, block_on(std::move(call)));
  return {};
}

// A field that a kind needs and a file lacks has its default, which the server refuses.
Result<> take_step(Sandboxes& sandboxes, const std::string& id, const Step& step,
                   StepOutcome& outcome) {
  const StepRequest& request = step.request;
  CommandSpec command = request.command.value_or(CommandSpec());
  command.held = command.lossless = false;  // nobody reads the stream
  const std::string process = request.process.value_or("");
  const FileRequest file = request.file.value_or(FileRequest());
  GradeRequest grade = request.grade.value_or(GradeRequest());
  grade.request_id.reset();
  TextSource content(step.content.data);
  switch (request.kind) {
    case StepKind::run:
      return keep_in(outcome.result, sandboxes.run(me, id, command));
    case StepKind::spawn:
      return keep_in(outcome.spawned, sandboxes.spawn(me, id, command));
    case StepKind::wait:
      return keep_in(outcome.result, sandboxes.wait(me, id, process));
    case StepKind::feed:
      return block_on(sandboxes.feed(me, id, process, step.content.data, request.close_stdin));
    case StepKind::signal:
      return block_on(sandboxes.signal(me, id, process, {request.signal.value_or(0)}));
    case StepKind::kill:
      return block_on(sandboxes.kill(me, id, process));
    case StepKind::write_file:
      return block_on(sandboxes.write_file(me, id, file, content));
    case StepKind::upload:
      return block_on(sandboxes.upload(me, id, file, content));
    case StepKind::move:
      return block_on(sandboxes.move(me, id, file));
    case StepKind::remove:
      return block_on(sandboxes.remove(me, id, file));
    case StepKind::set_network:
      return block_on(sandboxes.set_network(me, id, request.network.value_or(NetworkRules())));
    case StepKind::set_baseline:
      return block_on(sandboxes.set_baseline(me, id));
    case StepKind::grade:
      return keep_in(outcome.graded, sandboxes.grade(me, id, grade));
    case StepKind::fork:
    case StepKind::input:
    case StepKind::screenshot:
      break;
  }
  return {};
}

}  // namespace

StepOutcome retake(Sandboxes& sandboxes, const std::string& id, const Step& step) {
  StepOutcome outcome;
  if (const Result<> taken = take_step(sandboxes, id, step, outcome); !taken)
    outcome.error = taken.error();
  outcome.ended_at = unix_seconds();
  return outcome;
}

}  // namespace dsec::cli
