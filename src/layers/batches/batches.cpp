#include "layers/batches/batches.h"

#include <algorithm>

#include "layers/batches/batch_table.h"
#include "layers/job_pool.h"

namespace dsec::layers {
namespace {

constexpr double follow_seconds = 5;
constexpr size_t most_reports_at_once = 2000;

// Keeps what blocks in the table off the event loops.
class LocalBatches final : public Batches {
 public:
  LocalBatches(Importer& importer, meta::Store& metadata, size_t threads, int64_t merge_under)
      : table_(importer, metadata, threads, merge_under) {}
  ~LocalBatches() override { shut_down(); }

  Result<> resume() { return table_.resume(); }

  Task<Result<ImportBatch>> start(const std::string& project,
                                  const ImportBatchRequest& request) override {
    // Shared, so that the request is copied once however often the job is.
    const auto copy = std::make_shared<ImportBatchRequest>(request);
    auto job = [this, project, copy] { return table_.start(project, std::move(*copy)); };
    const auto pending = jobs_.start<ImportBatch>(job);
    co_await pending->done.wait();
    co_return std::move(pending->result);
  }

  Task<Result<ImportBatch>> follow(const std::string& project, const std::string& id,
                                   int64_t after) override {
    if (after < 0) co_return invalid_request("`after` must not be negative");
    DSEC_CO_ASSIGN(const std::shared_ptr<Batch> batch, table_.find(project, id));
    const Event reported;
    const auto wake = std::make_shared<Batch::Wake>([reported] { reported.set(); });
    ImportBatch view = batch->view(after, most_reports_at_once, wake);
    if (view.done || !view.reports.empty()) co_return view;
    co_await reported.wait(after_seconds(follow_seconds));
    co_return batch->view(after, most_reports_at_once);
  }

  Task<Result<std::vector<ImportBatch>>> list(const std::string& project) override {
    co_return table_.list(project);
  }

  Task<Result<>> cancel(const std::string& project, const std::string& id) override {
    auto job = [this, project, id] { return table_.cancel(project, id); };
    const auto pending = jobs_.start<void>(job);
    co_await pending->done.wait();
    co_return std::move(pending->result);
  }

  void shut_down() override {
    jobs_.close();
    table_.shut_down();
  }

 private:
  BatchTable table_;
  JobPool jobs_{1};
};

}  // namespace

Result<std::unique_ptr<Batches>> Batches::open(Importer& importer, meta::Store& metadata,
                                               size_t concurrent_imports, int64_t merge_under) {
  auto batches = std::make_unique<LocalBatches>(
      importer, metadata, std::max<size_t>(concurrent_imports, 1), merge_under);
  DSEC_TRY(batches->resume());
  return batches;
}

}  // namespace dsec::layers
