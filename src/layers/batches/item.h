#pragma once

#include <deque>
#include <string>
#include <vector>

#include "layers/batches/batch_log.h"
#include "layers/importer.h"

namespace dsec::layers {

// One image of a batch that has yet to be reported.
struct Item {
  int64_t index = 0;
  ImportRequest request;
  std::string name;
  std::string host;              // its registry; empty for a file
  std::optional<Error> refusal;  // known without trying
  std::vector<int64_t> repeats;  // later items that ask for the same, and share this one's fate
  bool met_limit = false;
  bool met_fault = false;  // a retryable one, which gets one more try

  // It and its repeats, if it has been put off.
  int64_t waiting() const { return met_limit || met_fault ? 1 + std::ssize(repeats) : 0; }

  // With the status `failed`.
  ImportReport blank_report() const;
};

// What is left to do. Of several items with one name, the first decides what the name means.
std::deque<Item> unfinished_items(const SavedBatch& batch, Importer& importer);

// The report of one of an item's repeats.
ImportReport repeat_of(ImportReport first, int64_t index);

}  // namespace dsec::layers
