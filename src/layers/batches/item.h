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
  std::optional<Error> refusal;  // known without trying
  std::vector<int64_t> repeats;  // later items that ask for the same, and share this one's fate
  int postponements = 0;

  // With the status `failed`.
  ImportReport blank_report() const;
};

// What is left to do. Of several items with one name, the first decides what the name means.
std::deque<Item> unfinished_items(const SavedBatch& batch, Importer& importer);

// The report of one of an item's repeats.
ImportReport repeat_of(ImportReport first, int64_t index);

// Seconds after which an item that failed so should be tried again, if it should.
std::optional<double> postponement(const Error& error, int postponements_so_far);

}  // namespace dsec::layers
