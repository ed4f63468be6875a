#include "layers/batches/batch.h"

#include <algorithm>

#include "base/defer.h"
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

Batch::Batch(SavedBatch saved, const BatchContext& context)
    : context_(context),
      limits_(context.patience),
      estimator_(saved.outcomes, context.merge_under),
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

std::optional<Deadline> Batch::carry_out(Item& item) {
  if (stop_.stop_requested() || item.refusal) return try_now(item);
  if (item.met_limit) {
    if (const auto until = limits_.held_until(item.host, Clock::now())) return until;
  }
  const BatchHead batch = head();
  if (batch.dry_run) return try_now(item);
  BusyNames& busy = *context_.busy_names;
  if (!busy.take(batch.project, item.name)) return after_seconds(context_.patience.shortest);
  const Defer release([&] { busy.release(batch.project, item.name); });
  return try_now(item);
}

std::optional<Deadline> Batch::try_now(Item& item) {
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
    if (const auto until = postpone(item, done.error())) return until;
    outcome.report.error = std::move(done.error());
  }
  {
    const std::lock_guard lock(mutex_);
    sums_.waiting -= item.waiting();
    if (sums_.waiting == 0) sums_.waiting_for.reset();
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
    DSEC_TRY(context_.log->update(cancelled));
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
  Importer& importer = *context_.importer;
  ImportReport& report = outcome.report;
  if (!batch.refresh) {
    DSEC_ASSIGN(const std::optional<ImageInfo> known, importer.find(batch.project, item.name));
    if (known) {
      report.status = ImportStatus::skipped;
      report.digest = known->digest;
      return {};
    }
  }
  DSEC_TRY(limits_.check_hope(item.host));
  if (batch.dry_run) {
    DSEC_TRY(estimator_.estimate(importer, stop_.get_token(), outcome));
    report.status = ImportStatus::estimated;
  } else {
    DSEC_ASSIGN(const Importer::Imported imported,
                importer.import(batch.project, item.request, stop_.get_token()));
    report.status = ImportStatus::imported;
    report.digest = imported.info.digest;
    report.download_size = imported.download_size;
    report.stored_size = imported.stored_size;
  }
  limits_.note_progress(item.host);
  return {};
}

std::optional<Deadline> Batch::postpone(Item& item, const Error& error) {
  const bool is_limit = error.code == ErrorCode::overloaded;
  if (!error.retryable || (!is_limit && item.met_fault)) return std::nullopt;
  const std::optional<Deadline> until = is_limit
                                            ? limits_.note_refusal(item.host, error, Clock::now())
                                            : after_seconds(context_.patience.shortest);
  if (!until) return std::nullopt;
  const std::lock_guard lock(mutex_);
  sums_.waiting -= item.waiting();
  (is_limit ? item.met_limit : item.met_fault) = true;
  sums_.waiting += item.waiting();
  sums_.waiting_for = error.message;
  return until;
}

void Batch::record(Outcome outcome) {
  const std::lock_guard writing(writing_);
  outcome.position = sums_.finished;
  warn_if_unsaved(context_.log->record(head_.id, outcome));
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
  warn_if_unsaved(context_.log->update(finished));
  estimator_.forget_layers();
  const std::lock_guard lock(mutex_);
  head_.finished_at = finished.finished_at;
}

}  // namespace dsec::layers
