#include "layers/batches/batch.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

namespace dsec::layers {
namespace {

Failure cancellation() { return invalid_request("the batch was cancelled"); }

// The batch goes on: at worst the next server repeats some of it.
void warn_if_unsaved(const Result<>& saved) {
  if (!saved) log_warning("cannot save the progress of a batch: " + saved.error().message);
}

}  // namespace

Batch::Batch(SavedBatch saved, Importer& importer, BatchLog& log, int64_t merge_under)
    : importer_(&importer),
      log_(&log),
      estimator_(saved.outcomes, merge_under),
      head_(std::move(saved.head)) {
  for (Outcome& outcome : saved.outcomes) add_report(std::move(outcome.report));
  if (head_.cancelled) stop_.request_stop();
  if (head_.finished_at > 0) {
    estimator_.forget_layers();
  } else if (sums_.finished == head_.total) {
    finish();
  }
}

BatchHead Batch::head() const {
  const std::lock_guard lock(mutex_);
  return head_;
}

ImportBatch Batch::view(int64_t after, size_t most_reports, const std::weak_ptr<Wake>& wake) {
  const std::lock_guard lock(mutex_);
  ImportBatch view = sums_;
  view.id = head_.id;
  view.created_at = head_.created_at;
  view.dry_run = head_.dry_run;
  view.cancelled = head_.cancelled;
  view.total = head_.total;
  view.done = head_.finished_at > 0 || view.finished == view.total;
  const auto rest =
      std::span(reports_).subspan(static_cast<size_t>(std::min(after, view.finished)));
  const auto page = rest.first(std::min(rest.size(), most_reports));
  view.reports.assign(page.begin(), page.end());
  if (rest.empty() && !view.done && !wake.expired()) {
    std::erase_if(followers_, [](const auto& follower) { return follower.expired(); });
    followers_.push_back(wake);
  }
  return view;
}

std::optional<double> Batch::carry_out(const Item& item) {
  Outcome outcome = {.report = item.blank_report()};
  Result<> done;
  try {
    done = attempt(item, outcome);
  } catch (const std::exception& exception) {
    done = platform_fault(exception.what());
  }
  if (!done) {
    if (stop_.stop_requested()) {
      if (!head().cancelled) return std::nullopt;
      done = cancellation();
    }
    if (const auto delay = postponement(done.error(), item.postponements)) return delay;
    outcome.report.error = std::move(done.error());
  }
  const ImportReport first = outcome.report;
  record(std::move(outcome));
  for (const int64_t index : item.repeats) record({.report = repeat_of(first, index)});
  return std::nullopt;
}

Result<> Batch::cancel() {
  {
    const std::lock_guard writing(writing_);
    if (head_.finished_at > 0) return {};
    BatchHead cancelled = head_;
    cancelled.cancelled = true;
    DSEC_TRY(log_->update(cancelled));
    const std::lock_guard lock(mutex_);
    head_.cancelled = true;
  }
  stop_.request_stop();
  return {};
}

Result<> Batch::attempt(const Item& item, Outcome& outcome) {
  if (stop_.stop_requested()) return cancellation();
  if (item.refusal) return Failure(*item.refusal);
  const BatchHead batch = head();
  ImportReport& report = outcome.report;
  if (!batch.refresh) {
    DSEC_ASSIGN(const std::optional<ImageInfo> known, importer_->find(batch.project, item.name));
    if (known) {
      report.status = ImportStatus::skipped;
      report.digest = known->digest;
      return {};
    }
  }
  if (batch.dry_run) {
    DSEC_TRY(estimator_.estimate(*importer_, stop_.get_token(), outcome));
    report.status = ImportStatus::estimated;
    return {};
  }
  DSEC_ASSIGN(const Importer::Imported imported,
              importer_->import(batch.project, item.request, stop_.get_token()));
  report.status = ImportStatus::imported;
  report.digest = imported.info.digest;
  report.download_size = imported.download_size;
  report.stored_size = imported.stored_size;
  return {};
}

void Batch::record(Outcome outcome) {
  const std::lock_guard writing(writing_);
  outcome.position = sums_.finished;
  warn_if_unsaved(log_->record(head_.id, outcome));
  add_report(std::move(outcome.report));
  if (sums_.finished == head_.total) finish();
}

void Batch::add_report(ImportReport report) {
  const std::lock_guard lock(mutex_);
  ++sums_.finished;
  if (report.status == ImportStatus::failed) ++sums_.failed;
  sums_.download_size += report.download_size;
  sums_.stored_size += report.stored_size;
  reports_.push_back(std::move(report));
  for (const std::weak_ptr<Wake>& follower : followers_) {
    if (const auto wake = follower.lock()) (*wake)();
  }
  followers_.clear();
}

void Batch::finish() {
  BatchHead finished = head_;
  finished.finished_at = unix_seconds();
  warn_if_unsaved(log_->update(finished));
  estimator_.forget_layers();
  const std::lock_guard lock(mutex_);
  head_.finished_at = finished.finished_at;
}

}  // namespace dsec::layers
