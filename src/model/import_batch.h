#pragma once

#include "base/error.h"
#include "model/image.h"

namespace dsec {

struct ImportBatchRequest {
  std::vector<ImportRequest> images;
  bool dry_run = false;            // reads only manifests, and estimates the space
  bool refresh = false;            // imports even those whose names exist
  std::optional<std::string> key;  // a repeat with the same key gets the same batch

  static void fields(auto& self, auto&& visit) {
    visit("images", self.images);
    visit("dry_run", self.dry_run);
    visit("refresh", self.refresh);
    visit("key", self.key);
  }
};

// `skipped`: the name existed. `estimated`: a dry run would have imported it.
enum class ImportStatus : uint8_t { imported, skipped, estimated, failed };
constexpr auto names_of(ImportStatus /*tag*/) {
  return std::to_array<std::string_view>({"imported", "skipped", "estimated", "failed"});
}

struct ImportReport {
  int64_t index = 0;  // in the request
  std::string source;
  std::string name;
  ImportStatus status = ImportStatus::failed;
  std::optional<std::string> digest;
  std::optional<Error> error;
  // Of the layers that neither the store nor another image of the batch had.
  int64_t download_size = 0;
  int64_t stored_size = 0;  // an estimate in a dry run

  static void fields(auto& self, auto&& visit) {
    visit("index", self.index);
    visit("source", self.source);
    visit("name", self.name);
    visit("status", self.status);
    visit("digest", self.digest);
    visit("error", self.error);
    visit("download_size", self.download_size);
    visit("stored_size", self.stored_size);
  }
};

struct ImportBatch {
  std::string id;
  double created_at = 0;
  bool dry_run = false;
  bool done = false;
  bool cancelled = false;
  int64_t total = 0;
  int64_t finished = 0;
  int64_t failed = 0;
  int64_t waiting = 0;                     // to be tried again later
  std::optional<std::string> waiting_for;  // the latest reason, while any are
  int64_t download_size = 0;               // the sums over the finished
  int64_t stored_size = 0;
  std::vector<ImportReport> reports;  // those asked for, in the order in which they finished

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("created_at", self.created_at);
    visit("dry_run", self.dry_run);
    visit("done", self.done);
    visit("cancelled", self.cancelled);
    visit("total", self.total);
    visit("finished", self.finished);
    visit("failed", self.failed);
    visit("waiting", self.waiting);
    visit("waiting_for", self.waiting_for);
    visit("download_size", self.download_size);
    visit("stored_size", self.stored_size);
    visit("reports", self.reports);
  }
};

}  // namespace dsec
