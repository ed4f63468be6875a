// How the node learns that a sandbox must end: its guest dies or misbehaves, or its time is up.

#include <algorithm>
#include <limits>

#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "node/calls/guest_link.h"
#include "node/lifecycle/lifecycle.h"

namespace dsec::node {
namespace {

constexpr double sweep_seconds = 0.2;
constexpr int tidies_per_prune = 600;

// So that it is not in the way of a create's reply and the first command, which would see a death
// for itself.
constexpr double watch_after_seconds = 0.1;

// Longer than an ended sandbox's record.
constexpr double events_kept_seconds = 26 * 3600;

// The guest is outside the sandbox's limits, so only sabotage or the platform holds it this long.
constexpr double answer_seconds = 120;

// It reads the sandbox's files too, and may be waiting for a child that is frozen.
bool was_held_up(const Sandbox& sandbox, const Shortages& shortages, double since) {
  const TimeSpan span = {since, unix_seconds()};
  const layers::ReadTrouble trouble = shortages.add_to(sandbox.health().trouble(span), span);
  return trouble.failure || trouble.stalled_seconds > 0 || sandbox.was_paused_since(since);
}

double patience_of(const Sandbox& sandbox) {
  return sandbox.record().info.spec.ttl_running_stop.value_or(std::numeric_limits<double>::max());
}

bool means_closed(const Error& error) {
  const int number = error.system_errno;
  return number == ECONNREFUSED || number == ECONNRESET || number == EPIPE;
}

// Returns when the guest does anything but hold the connection open.
Task<Result<>> await_silence_broken(backends::Backend& backend, const std::string& handle) {
  DSEC_CO_ASSIGN(GuestLink link, co_await GuestLink::open(backend, handle));
  DSEC_CO_TRY(co_await link.ask(wire::FrameType::watch));
  char byte = 0;
  DSEC_CO_ASSIGN(const size_t count, co_await link.read_some(std::span(&byte, 1)));
  co_return count == 0 ? system_failure("watch the guest", ECONNRESET)
                       : wire::malformed("bytes unasked for");
}

}  // namespace

Task<> Lifecycle::watch(SandboxPtr sandbox) {
  // Held weakly meanwhile, or one that is stopped would keep its images in use.
  const std::weak_ptr<Sandbox> waiting = std::exchange(sandbox, nullptr);
  co_await sleep_until(after_seconds(watch_after_seconds));
  sandbox = waiting.lock();
  while (sandbox && sandbox->check_running()) {
    const Result<> broken = co_await await_silence_broken(backend_, sandbox->handle());
    co_await diagnose(sandbox, broken.error(), false);
    if (sandbox->check_running()) co_await sleep_until(after_seconds(1));
  }
}

Task<Result<double>> Lifecycle::ask_idle_seconds(const Sandbox& sandbox) {
  DSEC_CO_ASSIGN(GuestLink link, co_await GuestLink::open(backend_, sandbox.handle()));
  link.socket().close_at(after_seconds(answer_seconds));
  DSEC_CO_ASSIGN(const std::string reply, co_await link.ask(wire::FrameType::activity));
  DSEC_CO_ASSIGN(const wire::Activity activity, wire::decode<wire::Activity>(reply));
  co_return activity.idle_seconds;
}

Task<EndReason> Lifecycle::find_cause_of_death(SandboxPtr sandbox) {
  std::optional<backends::Demise> demise;
  const Note examine = [&](const Observer&) { demise = backend_.demise(sandbox->handle()); };
  co_await observe(examine);
  if (!demise) co_return EndReason::evicted;
  best_effort(
      sandbox->amend([&](Record& record) { record.info.console_log = demise->console_log; }));
  co_return demise->reason;
}

Task<Error> Lifecycle::diagnose(SandboxPtr sandbox, Error error, bool by_worker) {
  if (error.system_errno == 0) co_return error;
  std::optional<EndReason> verdict;
  if (error.system_errno == EPROTO) {
    verdict = EndReason::wrecked;
  } else if (sandbox->check_running() && means_closed(error)) {
    const Result<double> answer = co_await ask_idle_seconds(*sandbox);
    if (!answer && means_closed(answer.error())) verdict = co_await find_cause_of_death(sandbox);
    if (failed_with(answer, EPROTO)) verdict = EndReason::wrecked;
  }
  if (verdict && sandbox->check_running()) {
    log_warning(concat("sandbox ", sandbox->id(), " ", name_of(*verdict), ": ", error.message));
    co_await end_and_log(sandbox, *verdict);
  }
  if (const Result<> running = sandbox->check_running(); !running) co_return running.error();
  if (by_worker && (means_closed(error) || error.system_errno == ETIMEDOUT)) {
    co_return caused_by(Cause::sandbox,
                        platform_fault("the process serving this call in the sandbox was killed or "
                                       "stopped, as by the memory limit or `kill -9 -1`"))
        .error();
  }
  // A machine that lives on has closed it by itself.
  if (means_closed(error) && sandbox->record().info.accelerator) error.cause = Cause::sandbox;
  co_return error;
}

Task<double> Lifecycle::idle_seconds_of_companions(const Sandbox& sandbox) {
  double least = std::numeric_limits<double>::max();
  for (const SandboxPtr& other : groups_.companions_of(sandbox)) {
    if (other->is_paused()) co_return 0;
    const Result<double> idle = co_await ask_idle_seconds(*other);
    least = std::min({least, idle.value_or(0), other->seconds_since_call()});
  }
  co_return least;
}

Task<> Lifecycle::pause_and_log(SandboxPtr sandbox) {
  const Result<PauseResult> paused = co_await pauses_.pause(sandbox);
  if (paused || sandbox->is_paused() || !sandbox->check_running()) co_return;
  // Or one that cannot be paused would run for ever.
  log_warning(concat("sandbox ", sandbox->id(), " at its lifetime: ", paused.error().message));
  co_await end_and_log(sandbox, EndReason::lifetime);
}

Task<> Lifecycle::check_on(SandboxPtr sandbox) {
  const double asked_at = unix_seconds();
  const Result<double> idle = co_await ask_idle_seconds(*sandbox);
  if (failed_with(idle, ETIMEDOUT) && sandbox->check_running() &&
      !was_held_up(*sandbox, shortages_, asked_at)) {
    log_warning(concat("sandbox ", sandbox->id(), " wrecked: its guest does not answer"));
    co_await end_and_log(sandbox, EndReason::wrecked);
  } else if (!idle) {
    co_await diagnose(sandbox, idle.error(), false);
  }
  double idle_seconds = idle.value_or(0);
  if (!sandbox->has_open_calls()) {
    const double of_companions = co_await idle_seconds_of_companions(*sandbox);
    idle_seconds = std::min(idle_seconds, of_companions);
  }
  // The most patient member of a group decides.
  auto keeps_it = [&](const SandboxPtr& other) {
    return is_leased_(*other) || patience_of(*other) > patience_of(*sandbox);
  };
  const bool is_kept =
      is_leased_(*sandbox) || std::ranges::any_of(groups_.companions_of(*sandbox), keeps_it);
  if (sandbox->note_answer(idle_seconds, is_kept)) co_await end_and_log(sandbox, EndReason::idle);
}

Task<> Lifecycle::sweep() {
  for (;;) {
    for (const SandboxPtr& sandbox : registry_.all()) {
      const Sandbox::Due due = sandbox->due();
      if (due == Sandbox::Due::ask_guest) detach(loops_.next(), check_on(sandbox));
      if (due == Sandbox::Due::evict) {
        log_warning(concat("sandbox ", sandbox->id(), " evicted: its layers are lost"));
        detach(loops_.next(), end_and_log(sandbox, EndReason::evicted));
      }
      if (due == Sandbox::Due::pause) detach(loops_.next(), pause_and_log(sandbox));
      // The reason only counts for a sandbox that has none yet.
      if (due == Sandbox::Due::end)
        detach(loops_.next(), end_and_log(sandbox, EndReason::lifetime));
    }
    co_await sleep_until(after_seconds(sweep_seconds));
  }
}

Task<> Lifecycle::housekeep() {
  auto prune = [&]() -> Result<> {
    DSEC_TRY(records_.prune(unix_seconds()));
    std::set<std::string> live;
    for (const SandboxPtr& sandbox : registry_.all()) live.insert(sandbox->handle());
    return observer_.journal().prune(live, unix_seconds() - events_kept_seconds);
  };
  for (int round = 0;; round = (round + 1) % tidies_per_prune) {
    Result<> done = co_await backend_.tidy();
    if (done && round == 0) done = co_await chores_.run(prune);
    if (!done) log_warning("housekeeping: " + done.error().message);
    co_await sleep_until(after_seconds(1));
  }
}

}  // namespace dsec::node
