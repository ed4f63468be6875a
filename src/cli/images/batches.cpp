#include "cli/images/batches.h"

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "cli/connection.h"
#include "cli/output.h"
#include "cli/signal_guard.h"
#include "json/json.h"

namespace dsec::cli {
namespace {

constexpr double outage_seconds = 600;
constexpr double reminder_seconds = 300;
constexpr std::chrono::milliseconds retry_pause(250);

std::string sizes_text(const auto& work, bool estimated) {
  return concat(size_text(work.download_size), estimated ? " to download, about " : " downloaded, ",
                size_text(work.stored_size), estimated ? " to store" : " stored");
}

Result<int> show(const ImportReport& image, size_t position, int64_t total,
                 const BatchOptions& options) {
  if (image.error) {
    const auto index = static_cast<size_t>(image.index);
    const std::string line =
        index < options.lines.size() ? concat("line ", options.lines[index], ": ") : "";
    report(concat(line, image.source, ": ", image.error->message));
  }
  if (options.json) return 0;
  const std::string detail =
      image.status == ImportStatus::estimated ? sizes_text(image, true) : image.digest.value_or("");
  return print_table({{concat("[", position, "/", total, "]"), std::string(name_of(image.status)),
                       image.name.empty() ? image.source : image.name, detail}});
}

std::string summary_of(const ImportBatch& batch) {
  const int64_t skipped =
      std::ranges::count(batch.reports, ImportStatus::skipped, &ImportReport::status);
  return concat(batch.finished - batch.failed - skipped,
                batch.dry_run ? " to import, " : " imported, ", skipped, " skipped, ", batch.failed,
                batch.cancelled ? " failed or cancelled; " : " failed; ",
                sizes_text(batch, batch.dry_run));
}

std::string waiting_text(const ImportBatch& batch) {
  return concat(count_text(batch.waiting, "image"), " waiting: ", batch.waiting_for.value_or(""));
}

Result<ImportBatch> ask(const std::string& id, int64_t after) {
  DSEC_ASSIGN(Client client, connect());  // A restarted server may have another address.
  return block_on(client.images().follow_batch(me, id, after));
}

Result<ImportBatch> ask_through_outages(const std::string& id, int64_t after) {
  const Deadline deadline = after_seconds(outage_seconds);
  for (bool first = true;; first = false) {
    Result<ImportBatch> batch = ask(id, after);
    if (batch || batch.error().cause != Cause::platform || Clock::now() > deadline) return batch;
    if (first) report(concat("warning: ", batch.error().message, "; trying again"));
    std::this_thread::sleep_for(retry_pause);
  }
}

// From a first reply to the whole batch, with its reports in the request's order.
Result<ImportBatch> show_to_the_end(ImportBatch batch, const BatchOptions& options) {
  std::vector<ImportReport> seen;
  for (Deadline next_reminder;;) {
    // With no news it would look hung.
    if (batch.waiting > 0 && batch.reports.empty() && Clock::now() >= next_reminder) {
      report(waiting_text(batch));
      next_reminder = after_seconds(reminder_seconds);
    }
    for (ImportReport& image : batch.reports) {
      DSEC_TRY(show(image, seen.size() + 1, batch.total, options));
      seen.push_back(std::move(image));
    }
    if (batch.done && std::ssize(seen) >= batch.finished) break;
    DSEC_ASSIGN(batch, ask_through_outages(batch.id, std::ssize(seen)));
  }
  std::ranges::sort(seen, {}, &ImportReport::index);
  batch.reports = std::move(seen);
  return batch;
}

Result<int> follow(SignalGuard& signals, ImportBatch first, const BatchOptions& options) {
  const std::string command = "dsec image imports " + first.id;
  const std::string advice =
      concat("the batch runs on: `", command, "` follows it, and `", command, " --cancel` ends it");
  const auto advise_on_exit = signals.before_exit([&] { report(advice); });
  const Result<ImportBatch> batch = show_to_the_end(std::move(first), options);
  if (!batch) return platform_fault(concat(batch.error().message, "; ", advice));
  DSEC_TRY(print_line(options.json ? json::dump(*batch) : summary_of(*batch)));
  return batch->failed > 0 ? exit_failed : 0;
}

Row row_for(const ImportBatch& batch) {
  std::string state = batch.done ? "done" : "running";
  if (batch.cancelled) state = "cancelled";
  if (batch.dry_run) state += " (dry run)";
  return {batch.id,
          state,
          concat(batch.finished, "/", batch.total),
          concat(batch.failed),
          concat(batch.waiting),
          size_text(batch.download_size),
          size_text(batch.stored_size),
          age_text(batch.created_at)};
}

Result<int> list(Client& client, bool json) {
  DSEC_ASSIGN(const auto batches, block_on(client.images().list_batches(me)));
  if (json) return print_line(json::dump(batches));
  std::vector<Row> rows = {
      {"ID", "STATE", "FINISHED", "FAILED", "WAITING", "DOWNLOAD", "STORED", "AGE"}};
  for (const ImportBatch& batch : batches) rows.push_back(row_for(batch));
  DSEC_TRY(print_table(std::move(rows)));
  for (const ImportBatch& batch : batches) {
    if (batch.waiting > 0) report(concat(batch.id, ": ", waiting_text(batch)));
  }
  return 0;
}

}  // namespace

Result<int> run_batch(const ImportBatchRequest& request, const BatchOptions& options) {
  DSEC_ASSIGN(const auto signals, SignalGuard::start());
  DSEC_ASSIGN(Client client, connect());
  Result<ImportBatch> batch;
  {
    const auto advise_on_exit = signals->before_exit(
        [] { report("the batch may have started: `dsec image imports` lists it"); });
    batch = block_on(client.images().start_batch(me, request));
  }
  if (!batch) return Failure(batch.error());
  if (options.detach) return print_line(options.json ? json::dump(*batch) : batch->id);
  return follow(*signals, std::move(*batch), options);
}

Result<int> run_image_imports(const ImageImportsOptions& options) {
  if (options.cancel && !options.id) return invalid_request("--cancel needs a batch's ID");
  if (options.id == "") return invalid_request("the batch's id is empty");
  DSEC_ASSIGN(const auto signals, SignalGuard::start());
  DSEC_ASSIGN(Client client, connect());
  if (!options.id) return list(client, options.json);
  if (options.cancel) DSEC_TRY(block_on(client.images().cancel_batch(me, *options.id)));
  if (options.cancel && !options.json) return print_line(escaped(*options.id));
  DSEC_ASSIGN(ImportBatch batch, block_on(client.images().follow_batch(me, *options.id, 0)));
  if (!options.cancel) return follow(*signals, std::move(batch), {.json = options.json});
  batch.reports.clear();
  return print_line(json::dump(batch));
}

}  // namespace dsec::cli
