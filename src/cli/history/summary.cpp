#include "cli/history/summary.h"

#include "base/text.h"
#include "cli/output.h"
#include "json/json.h"
#include "model/event_log.h"

namespace dsec::cli {
namespace {

constexpr double notable_stall_seconds = 0.5;
constexpr size_t most_findings_shown = 20;

struct Finding {
  std::string kind;
  std::optional<int64_t> step;
  std::string subject;
  std::string detail;

  static void fields(auto& self, auto&& visit) {
    visit("kind", self.kind);
    visit("step", self.step);
    visit("subject", self.subject);
    visit("detail", self.detail);
  }
};

struct RolloutSummary {
  SandboxInfo sandbox;
  int64_t steps = 0;
  int64_t failed_commands = 0;
  double stalled_seconds = 0;
  std::vector<Finding> findings;

  static void fields(auto& self, auto&& visit) {
    visit("sandbox", self.sandbox);
    visit("steps", self.steps);
    visit("failed_commands", self.failed_commands);
    visit("stalled_seconds", self.stalled_seconds);
    visit("findings", self.findings);
  }

  void add(const Step& step);
  void add(const EventLog& events);
};

void RolloutSummary::add(const Step& step) {
  ++steps;
  const StepOutcome& outcome = step.outcome;
  auto note = [&](std::string_view kind, std::string detail) {
    findings.push_back(
        {std::string(kind), step.number, request_text(step.request), std::move(detail)});
  };
  if (outcome.error || !outcome.ended_at) note("error", ending_text(outcome));
  const CommandResult* const result = result_in(outcome);
  if (result == nullptr) return;
  failed_commands += static_cast<int64_t>(result->exit_code != 0);
  stalled_seconds += result->stalled_seconds;
  if (result->outcome == Outcome::timed_out || result->outcome == Outcome::out_of_memory)
    note(name_of(result->outcome), concat("after ", with_decimals(result->wall_seconds, 1), " s"));
  if (result->stalled_seconds >= notable_stall_seconds)
    note("stalled", concat(with_decimals(result->stalled_seconds, 1), " s"));
  if (!outcome.graded) return;
  note("graded", ending_text(outcome));
  for (const Change& change : outcome.graded->left_out)
    findings.push_back(
        {"left_out", step.number, change.path.data, std::string(name_of(change.kind))});
}

void RolloutSummary::add(const EventLog& events) {
  for (const SandboxEvent& event : events.items) {
    // The steps have those, with their numbers.
    if (event.kind == "timed_out" && sandbox.spec.record_trajectory) continue;
    findings.push_back({event.kind, std::nullopt, event.subject, event.detail});
  }
}

std::string summary_text(const RolloutSummary& summary) {
  const SandboxInfo& sandbox = summary.sandbox;
  std::string text = concat("Sandbox ", sandbox.id, ": ", name_of(sandbox.state));
  if (sandbox.end_reason) text += concat(" (", name_of(*sandbox.end_reason), ")");
  text += concat("\nImages: ", escaped(sandbox.spec.container_image), " ",
                 escaped(join(sandbox.image_digests, " ")), "\n", count_text(summary.steps, "step"),
                 ", ", count_text(summary.failed_commands, "failed command"), ", ",
                 with_decimals(summary.stalled_seconds, 1), " s stalled");
  for (const std::string& warning : sandbox.warnings) text += "\nWarning: " + escaped(warning);
  std::map<std::string, std::vector<const Finding*>> by_kind;
  for (const Finding& finding : summary.findings) by_kind[finding.kind].push_back(&finding);
  for (auto& [kind, findings] : by_kind) {
    text += concat("\n", escaped(kind), " (", findings.size(), ")");
    const bool is_cut = findings.size() > most_findings_shown;
    if (is_cut) findings.resize(most_findings_shown);
    for (const Finding* finding : findings) {
      const std::string step = finding->step ? concat("#", *finding->step, " ") : "";
      text += "\n  " + escaped(concat(step, finding->subject, ": ", finding->detail));
    }
    if (is_cut) text += "\n  ... --json has them all";
  }
  return text;
}

}  // namespace

Result<int> print_summary(Client& client, const std::string& id, bool as_json) {
  RolloutSummary summary;
  DSEC_TRY(for_each_page(client, id, false, [&](TrajectoryPage& page) {
    summary.sandbox = std::move(page.sandbox);
    for (const Step& step : page.items) summary.add(step);
    return Result<>();
  }));
  const Result<EventLog> events = block_on(client.sandboxes().events(me, id, 0));
  if (events) {
    summary.add(*events);
  } else {
    report("its events are not known: " + events.error().message);
  }
  return print_line(as_json ? json::dump(summary) : summary_text(summary));
}

}  // namespace dsec::cli
