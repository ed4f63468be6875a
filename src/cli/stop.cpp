#include "cli/stop.h"

#include <atomic>
#include <thread>

#include "cli/connection.h"
#include "cli/option_values.h"
#include "cli/output.h"

namespace dsec::cli {
namespace {

// A stop mostly waits for the kernel.
constexpr size_t max_stops_at_once = 32;

// An id that names no sandbox is an error in its place.
Result<std::vector<Result<std::string>>> choose(Client& client, const StopOptions& options) {
  std::vector<Result<std::string>> chosen;
  for (const std::string& id : options.sandboxes) chosen.push_back(find_sandbox(client, id));
  if (!chosen.empty()) return chosen;
  SandboxFilter filter = {.job = options.job};
  DSEC_ASSIGN(filter.labels, parse_labels(options.labels));
  DSEC_ASSIGN(const auto matches, block_on(client.sandboxes().list(me, filter)));
  for (const SandboxInfo& sandbox : matches) chosen.emplace_back(sandbox.id);
  return chosen;
}

// Replaces each id that could not be stopped with the error.
void stop_all(Client& client, std::vector<Result<std::string>>& ids, const StopRequest& request) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t index = next++; index < ids.size(); index = next++) {
      Result<std::string>& id = ids[index];
      if (!id) continue;
      const Result<> stopped = block_on(client.sandboxes().stop(me, *id, request));
      if (!stopped) id = with_context(stopped.error(), *id);
    }
  };
  std::vector<std::jthread> workers;
  while (workers.size() < std::min(ids.size(), max_stops_at_once)) workers.emplace_back(work);
}

}  // namespace

Result<int> run_stop(const StopOptions& options) {
  const bool has_filter = options.job || !options.labels.empty();
  if (has_filter != options.sandboxes.empty()) {
    return invalid_request("stop takes either sandbox ids, or --job and --label");
  }
  DSEC_ASSIGN(Client client, connect());
  DSEC_ASSIGN(auto ids, choose(client, options));
  stop_all(client, ids, {.keep_for = options.keep_for});
  int code = 0;
  for (const Result<std::string>& id : ids) {
    if (id) {
      DSEC_TRY(print_line(*id));
    } else {
      report(id.error().message);
      code = exit_failed;
    }
  }
  return code;
}

}  // namespace dsec::cli
