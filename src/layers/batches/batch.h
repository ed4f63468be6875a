#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>

#include "layers/batches/busy_names.h"
#include "layers/batches/estimate.h"
#include "layers/batches/item.h"
#include "layers/batches/rate_limits.h"

namespace dsec::layers {

// What all batches have in common.
struct BatchContext {
  Importer* importer = nullptr;
  BatchLog* log = nullptr;
  BusyNames* busy_names = nullptr;
  int64_t merge_under = 0;
  Patience patience;
};

// One batch's progress: it carries out items and keeps their reports. Safe from any thread.
class Batch {
 public:
  using Wake = std::function<void()>;

  Batch(SavedBatch saved, const BatchContext& context);

  // These two never wait for the database. `wake` is called once, at the next report, if there is
  // none after the first `after` yet and more are to come.
  BatchHead head() const;
  ImportBatch view(int64_t after, size_t most_reports, const std::weak_ptr<Wake>& wake = {});

  // Reports the item, or gives the time at which to call again.
  std::optional<Deadline> carry_out(Item& item);

  // Items under way, and any that are carried out later, fail at once.
  Result<> cancel();
  // The same, but they are not reported, and so are left to the next server.
  void interrupt() { stop_.request_stop(); }

 private:
  std::optional<Deadline> try_now(Item& item);
  Result<> attempt(const Item& item, Outcome& outcome);
  std::optional<Deadline> postpone(Item& item, const Error& error);
  void record(Outcome outcome);
  void add_report(ImportReport report);
  void finish();

  const BatchContext context_;
  RateLimits limits_;
  Estimator estimator_;
  std::stop_source stop_;

  // Held while the database is written, and taken before mutex_. A change of the head or the
  // reports needs both.
  std::mutex writing_;
  mutable std::mutex mutex_;
  BatchHead head_;
  ImportBatch sums_;
  std::vector<ImportReport> reports_;
  std::vector<std::weak_ptr<Wake>> followers_;
};

}  // namespace dsec::layers
