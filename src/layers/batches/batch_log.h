#pragma once

#include <string>
#include <vector>

#include "meta/store.h"
#include "model/import_batch.h"

namespace dsec::layers {

struct BatchHead {
  std::string id;
  std::string project;
  std::optional<std::string> key;
  double created_at = 0;
  double finished_at = 0;  // 0 until then
  bool dry_run = false;
  bool refresh = false;
  bool cancelled = false;
  int64_t total = 0;

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("project", self.project);
    visit("key", self.key);
    visit("created_at", self.created_at);
    visit("finished_at", self.finished_at);
    visit("dry_run", self.dry_run);
    visit("refresh", self.refresh);
    visit("cancelled", self.cancelled);
    visit("total", self.total);
  }
};

struct Outcome {
  ImportReport report;
  std::vector<std::string> counted_layers;  // those that a dry run put down to this image
  int64_t position = 0;                     // among the batch's reports

  static void fields(auto& self, auto&& visit) {
    visit("report", self.report);
    visit("counted_layers", self.counted_layers);
    visit("position", self.position);
  }
};

struct SavedBatch {
  BatchHead head;
  std::vector<ImportRequest> images;  // empty once it has finished
  std::vector<Outcome> outcomes;      // in the order in which they finished
};

// Batches in the node's database. The request is written once, and each outcome as its own record.
class BatchLog {
 public:
  explicit BatchLog(meta::Store& store) : store_(&store) {}

  // Oldest first. Removes what a crash left of a batch that was being added or removed.
  Result<std::vector<SavedBatch>> load();

  Result<> add(const BatchHead& head, const std::vector<ImportRequest>& images);
  Result<> update(const BatchHead& head);
  Result<> record(const std::string& id, const Outcome& outcome);
  Result<> remove(const BatchHead& head);

 private:
  meta::Store* store_;
};

}  // namespace dsec::layers
