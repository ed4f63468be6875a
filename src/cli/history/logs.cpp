#include "cli/history/logs.h"

#include "base/text.h"
#include "cli/history/summary.h"
#include "cli/output.h"
#include "json/json.h"

namespace dsec::cli {
namespace {

// Every line of the sandbox's has a mark, so none can pass for a step.
void append_marked(std::string& text, std::string_view mark, std::string_view output) {
  if (output.ends_with('\n')) output.remove_suffix(1);
  if (output.empty()) return;
  for (const std::string_view line : split(output, '\n'))
    text += concat("\n  ", mark, " ", escaped(line));
}

std::string step_text(const Step& step, double start) {
  const StepOutcome& outcome = step.outcome;
  std::string text =
      escaped(concat("#", step.number, " +", with_decimals(step.request.started_at - start, 3),
                     "s ", request_text(step.request), " -> ", ending_text(outcome)));
  if (outcome.abridged) text += " (abridged)";
  append_marked(text, "patch|", outcome.patch.data);
  if (const CommandResult* const result = result_in(outcome)) {
    append_marked(text, "out|", result->stdout_data.data);
    append_marked(text, "err|", result->stderr_data.data);
  }
  return text;
}

}  // namespace

Result<int> run_logs(const LogsOptions& options) {
  DSEC_ASSIGN(Client client, connect());
  DSEC_ASSIGN(const std::string id, find_any_sandbox(client, options.sandbox));
  if (options.summary) return print_summary(client, id, options.json);
  bool is_first = true;
  DSEC_TRY(for_each_page(client, id, options.json, [&](TrajectoryPage& page) -> Result<> {
    if (std::exchange(is_first, false)) {
      if (options.json)
        DSEC_TRY(print_line(json::dump(TrajectoryHeading{.sandbox = page.sandbox})));
      if (!page.sandbox.spec.record_trajectory) report("it was made with record_trajectory off");
    }
    for (const Step& step : page.items)
      DSEC_TRY(
          print_line(options.json ? json::dump(step) : step_text(step, page.sandbox.created_at)));
    return {};
  }));
  return 0;
}

}  // namespace dsec::cli
