#pragma once

#include <mutex>
#include <stop_token>
#include <string>
#include <unordered_set>

#include "layers/batches/batch_log.h"
#include "layers/importer.h"

namespace dsec::layers {

// Estimates what one batch would add to the store, counting each layer once. Safe from any thread.
class Estimator {
 public:
  // `earlier` are the outcomes from before a restart.
  Estimator(const std::vector<Outcome>& earlier, int64_t merge_under);

  // Fills in the outcome's sizes and layers.
  Result<> estimate(Importer& importer, const std::stop_token& stop, Outcome& outcome);

  void forget_layers();

 private:
  bool is_counted(const std::string& diff_id);

  int64_t merge_under_;
  std::mutex mutex_;
  std::unordered_set<std::string> counted_;
};

}  // namespace dsec::layers
