#include "cli/history/replay.h"

#include <algorithm>
#include <future>
#include <list>
#include <set>

#include "base/defer.h"
#include "base/text.h"
#include "cli/history/difference.h"
#include "cli/history/retake.h"
#include "cli/history/trajectory.h"
#include "cli/output.h"
#include "cli/signal_guard.h"

namespace dsec::cli {
namespace {

// A step that began while another ran gets as long a start on it as it had, up to this.
constexpr double longest_stagger_seconds = 10;

// The first is a create, and each later one a fork that the one before it ends with.
Result<std::vector<Trajectory>> lineage_of(Client& client, Trajectory last) {
  std::vector<Trajectory> lineage;
  lineage.push_back(std::move(last));
  while (const std::optional<std::string> parent = lineage.back().sandbox.forked_from) {
    const std::string child = lineage.back().sandbox.id;
    Result<Trajectory> earlier = fetch_trajectory(client, *parent, true);
    if (!earlier)
      return with_context(earlier.error(), "it is a fork, and needs its parent's steps");
    const auto fork = std::ranges::find_if(earlier->steps, [&](const Step& step) {
      return std::ranges::count(step.outcome.forks, child) > 0;
    });
    if (fork == earlier->steps.end())
      return not_found(concat("the trajectory of ", *parent, " lacks the fork that made ", child));
    earlier->steps.erase(fork, earlier->steps.end());
    lineage.push_back(std::move(*earlier));
  }
  std::ranges::reverse(lineage);
  return lineage;
}

Result<> check_replayable(const Trajectory& trajectory) {
  const std::string& id = trajectory.sandbox.id;
  if (!trajectory.sandbox.spec.record_trajectory)
    return invalid_request(concat("sandbox ", id, " was made with record_trajectory off"));
  int64_t expected = 0;
  for (const Step& step : trajectory.steps) {
    if (step.number != ++expected)
      return invalid_request(concat("the trajectory of ", id, " lacks step ", expected));
    if (step.request.kind == StepKind::input) {
      return invalid_request(concat("step ", step.number, " of ", id, " is input to a full VM, ",
                                    "whose effect depends on its timing"));
    }
    if (step.request.kind == StepKind::screenshot) continue;
    if (!step.outcome.error && step.outcome.content_size != std::ssize(step.content.data)) {
      return invalid_request(concat("step ", step.number, " of ", id, " lacks its content of ",
                                    size_text(step.outcome.content_size)));
    }
  }
  return {};
}

// On the same images, and out of reach of the job's trainer.
Result<SandboxSpec> spec_for_replay(const Trajectory& trajectory) {
  SandboxSpec spec = trajectory.sandbox.spec;
  const std::vector<std::string>& digests = trajectory.sandbox.image_digests;
  if (digests.size() != 1 + static_cast<size_t>(spec.workspace.has_value()) + spec.toolkits.size())
    return invalid_request("the trajectory lacks the digests of its images");
  auto digest = digests.begin();
  spec.container_image = *digest++;
  if (spec.workspace) spec.workspace = *digest++;
  spec.toolkits.assign(digest, digests.end());
  // The replays of a rollout's ancestors stay until the end.
  if (spec.gpus) spec.gpus->shared = true;
  spec.job.reset();
  spec.group.reset();
  // Or its steps would change the host's files again.
  for (BindMount& mount : spec.mounts) mount.writable = false;
  spec.labels = {{"dsec.replay", trajectory.sandbox.id}};
  spec.max_lifetime.reset();
  spec.ttl_running_stop = SandboxSpec().ttl_running_stop;
  return spec;
}

// Half a file was never written, and an overloaded node did nothing.
bool took_no_effect(const Step& step) {
  const StepKind kind = step.request.kind;
  const std::optional<Error>& error = step.outcome.error;
  if (error && error->code == ErrorCode::overloaded) return true;
  const bool has_content =
      kind == StepKind::write_file || kind == StepKind::upload || kind == StepKind::feed;
  return has_content && (error || !step.outcome.ended_at);
}

class Replay {
 public:
  Replay(Client& client, bool compares_output)
      : client_(client), compares_output_(compares_output) {}

  // Steps that overlapped do so again. Gives the first difference.
  Result<std::optional<std::string>> run(const Trajectory& trajectory, const std::string& id) {
    std::optional<std::string> found;
    double previous_start = 0;
    for (const Step& step : trajectory.steps) {
      if (took_no_effect(step)) continue;
      const double start = step.request.started_at;
      DSEC_ASSIGN(found, await_ended_by(start));
      if (found) return found;
      if (!under_way_.empty()) {
        std::this_thread::sleep_until(
            after_seconds(std::clamp(start - previous_start, 0.0, longest_stagger_seconds)));
      }
      previous_start = start;
      under_way_.emplace_back(&step, std::async(std::launch::async, [this, id, &step] {
        return retake(client_.sandboxes(), id, step);
      }));
    }
    return await_ended_by(std::numeric_limits<double>::max());
  }

  int64_t compared() const { return compared_; }
  bool is_quiet() const { return under_way_.empty(); }

 private:
  Result<std::optional<std::string>> await_ended_by(double time) {
    for (auto entry = under_way_.begin(); entry != under_way_.end();) {
      const Step& step = *entry->first;
      const std::optional<Error>& error = step.outcome.error;
      // One that was cut off by the end of its sandbox may never end.
      if (!step.outcome.ended_at || *step.outcome.ended_at > time ||
          (error && error->code == ErrorCode::sandbox_gone)) {
        ++entry;
        continue;
      }
      const StepOutcome replayed = entry->second.get();
      entry = under_way_.erase(entry);
      const std::string name =
          concat("step ", step.number, ", ", escaped(request_text(step.request)));
      if (replayed.error && replayed.error->cause == Cause::platform)
        return with_context(*replayed.error, name);
      compared_ += static_cast<int64_t>(has_verdict(step.outcome));
      if (const auto difference = describe_difference(step.outcome, replayed, compares_output_))
        return concat(name, ": ", *difference);
    }
    return std::nullopt;
  }

  Client& client_;
  bool compares_output_;
  int64_t compared_ = 0;
  // Each waits for its call as it is destroyed.
  std::list<std::pair<const Step*, std::future<StepOutcome>>> under_way_;
};

}  // namespace

Result<int> run_replay(const ReplayOptions& options) {
  DSEC_ASSIGN(const auto signals, SignalGuard::start());
  DSEC_ASSIGN(Client client, connect());
  Trajectory last;
  if (options.source.find_first_not_of("0123456789abcdef") != std::string::npos) {
    DSEC_ASSIGN(last, load_trajectory(options.source));
  } else {
    DSEC_ASSIGN(const std::string id, find_any_sandbox(client, options.source));
    DSEC_ASSIGN(last, fetch_trajectory(client, id, true));
  }
  DSEC_ASSIGN(const std::vector<Trajectory> lineage, lineage_of(client, std::move(last)));
  for (const Trajectory& trajectory : lineage) DSEC_TRY(check_replayable(trajectory));
  CreateRequest create;
  DSEC_ASSIGN(create.spec, spec_for_replay(lineage.front()));

  std::list<Replay> replays;
  std::mutex mutex;
  std::set<std::string> made;
  // Before the replays go, since that ends their calls.
  auto stop_all = [&] {
    const std::lock_guard lock(mutex);
    for (const std::string& id : made) try_briefly(client.sandboxes().stop(me, id, {}));
  };
  const Defer stop_at_end(stop_all);
  const auto stop_on_exit = signals->before_exit(stop_all);

  std::string id;
  std::optional<std::string> difference;
  int64_t compared = 0;
  for (const Trajectory& trajectory : lineage) {
    DSEC_ASSIGN(const auto started, id.empty() ? block_on(client.sandboxes().create(me, create))
                                               : block_on(client.sandboxes().fork(me, id, {})));
    id = started.at(0).id;
    std::unique_lock lock(mutex);
    made.insert(id);
    lock.unlock();
    Replay& replay = replays.emplace_back(client, !options.ignores_output);
    DSEC_ASSIGN(difference, replay.run(trajectory, id));
    compared += replay.compared();
    if (!difference) continue;
    difference =
        concat("First difference, in sandbox ", trajectory.sandbox.id, ", at ", *difference);
    break;
  }
  DSEC_TRY(print_line(difference.value_or("No difference in " + count_text(compared, "step"))));
  if (options.keep) {
    report(concat("the replay's sandbox ", id, " runs on"));
    const std::lock_guard lock(mutex);
    made.erase(id);
  }
  if (options.keep && !replays.back().is_quiet()) {
    stop_all();
    _exit(difference ? 1 : 0);  // rather than wait for its calls
  }
  return difference ? 1 : 0;
}

}  // namespace dsec::cli
