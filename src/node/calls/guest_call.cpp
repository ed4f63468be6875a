#include "node/calls/guest_call.h"

namespace dsec::node {
namespace {

// Long enough to remove or merge a large tree under a small CPU limit.
constexpr double stall_seconds = 300;

// Limits and ends have events of their own.
bool shows_wreck(const Error& error) {
  return error.cause == Cause::sandbox && error.code != ErrorCode::quota_exceeded &&
         error.code != ErrorCode::sandbox_gone;
}

}  // namespace

GuestCall::GuestCall(Lifecycle& lifecycle, SandboxPtr sandbox, wire::FrameType type, GuestLink link)
    : lifecycle_(lifecycle),
      sandbox_(std::move(sandbox)),
      link_(std::move(link)),
      by_worker_(type >= wire::FrameType::stat && type <= wire::FrameType::connect),
      reads_files_(type == wire::FrameType::run || type == wire::FrameType::spawn ||
                   (by_worker_ && type != wire::FrameType::connect)) {}

Task<Result<GuestCall::Ptr>> GuestCall::start(Lifecycle& lifecycle, backends::Backend& backend,
                                              SandboxPtr sandbox, wire::FrameType type,
                                              std::string_view payload) {
  DSEC_CO_TRY(sandbox->begin_call());
  Result<GuestLink> link = co_await GuestLink::open(backend, sandbox->handle());
  if (!link) {
    sandbox->end_call();
    co_return Failure(co_await lifecycle.diagnose(sandbox, std::move(link.error()), false));
  }
  auto call = std::make_unique<GuestCall>(lifecycle, std::move(sandbox), type, std::move(*link));
  Result<> sent = co_await call->link_.send(type, payload);
  DSEC_CO_TRY(co_await call->checked(std::move(sent)));
  co_return call;
}

Task<Error> GuestCall::explain(Error error) {
  const bool gave_up = error.system_errno == ETIMEDOUT;
  const TimeSpan span = {opened_at_, unix_seconds()};
  Error diagnosed = co_await lifecycle_.diagnose(sandbox_, std::move(error), by_worker_);
  if (!reads_files_ && !gave_up) co_return diagnosed;
  Error judged = judge_error(std::move(diagnosed), gave_up, trouble(span),
                             sandbox_->was_paused_since(span.from));
  if (gave_up && shows_wreck(judged)) {
    // A full VM stands still for as long as the node's disk is full.
    const Result<> is_its_own = lifecycle_.shortages().check_failure_is_its_own(span);
    if (!is_its_own) co_return is_its_own.error();
  }
  if (reads_files_ && shows_wreck(judged)) {
    const Lifecycle::Note note = [&](const Observer& observer) {
      observer.note_wreck(sandbox_->handle(), judged.message);
    };
    co_await lifecycle_.observe(note);
  }
  co_return judged;
}

Result<CommandResult> GuestCall::judged(wire::CommandReport report) const {
  const TimeSpan span = span_of(report, {opened_at_, unix_seconds()});
  // A guest too old to tell the time is also too old to stop its clock.
  const bool was_paused = report.ended_at == 0 && sandbox_->was_paused_since(span.from);
  if (report.result.exit_code != 0) DSEC_TRY(lifecycle_.shortages().check_failure_is_its_own(span));
  return judge_command(std::move(report.result), trouble(span), was_paused);
}

layers::ReadTrouble GuestCall::trouble(TimeSpan span) const {
  return lifecycle_.shortages().add_to(sandbox_->health().trouble(span), span);
}

void GuestCall::expect_progress() {
  if (by_worker_) link_.socket().close_at(after_seconds(stall_seconds));
}

void GuestCall::relax() {
  if (by_worker_) link_.socket().close_at(never);
}

void GuestCall::close() {
  closed_ = true;
  link_.socket().close();
}

}  // namespace dsec::node
