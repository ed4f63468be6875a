#pragma once

#include "layers/batches/work_queue.h"

namespace dsec::layers {

// The batches of all projects, from their start until they are forgotten. Safe from any thread.
class BatchTable {
 public:
  BatchTable(Importer& importer, meta::Store& metadata, size_t threads, int64_t merge_under,
             Patience patience = {})
      : log_(metadata),
        context_{.importer = &importer,
                 .log = &log_,
                 .busy_names = &busy_names_,
                 .merge_under = merge_under,
                 .patience = patience},
        queue_(threads) {}
  BatchTable(const BatchTable&) = delete;
  BatchTable& operator=(const BatchTable&) = delete;
  ~BatchTable() { shut_down(); }

  // These four block.
  Result<> resume();
  Result<ImportBatch> start(const std::string& project, ImportBatchRequest request);
  Result<> cancel(const std::string& project, const std::string& id);
  void shut_down();

  Result<std::shared_ptr<Batch>> find(const std::string& project, const std::string& id);
  std::vector<ImportBatch> list(const std::string& project);

 private:
  using BatchList = std::vector<std::shared_ptr<Batch>>;

  BatchList all();
  std::shared_ptr<Batch> admit(SavedBatch saved);
  Result<> check_room(const std::string& project, int64_t images);
  void forget_old_batches();

  BatchLog log_;
  BusyNames busy_names_;
  const BatchContext context_;
  std::mutex changing_;  // held while batches are added or removed, and taken before mutex_
  bool shut_down_ = false;
  std::mutex mutex_;
  BatchList batches_;  // oldest first
  WorkQueue queue_;
};

}  // namespace dsec::layers
