#include "layers/batches/estimate.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "layers/abandoned.h"
#include "layers/import/compose.h"
#include "layers/source/decompress.h"

namespace dsec::layers {
namespace {

// Bytes in the store for each byte of a layer's source, as measured on the Debian test images.
constexpr double stored_per_compressed = 1.06;
constexpr double stored_per_plain = 0.40;

struct SizedLayer {
  std::string id;  // a diff id, or one for a merged run; empty for a plain tar or directory
  int64_t download_size = 0;
  int64_t stored_size = 0;
  bool in_store = false;
};

Result<uint64_t> size_of_files(const std::string& directory, const std::stop_token& stop) {
  namespace fs = std::filesystem;
  uint64_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(directory, error); !error && entry != end(entry);
       entry.increment(error)) {
    if (stop.stop_requested()) return abandoned();
    std::error_code gone;
    if (!fs::is_regular_file(entry->symlink_status(gone))) continue;
    const uint64_t size = entry->file_size(gone);
    if (!gone) total += size;
  }
  if (error) return invalid_request("cannot read the directory: " + error.message());
  return total;
}

Result<SizedLayer> measure(const LayerSource& layer, const std::stop_token& stop) {
  uint64_t size = layer.tar.size;
  bool compressed = false;
  if (!layer.directory.empty()) {
    DSEC_ASSIGN(size, size_of_files(layer.directory, stop));
  } else if (layer.download) {
    compressed = layer.stored_digest != layer.diff_id;
  } else {
    DSEC_ASSIGN(compressed, is_compressed(layer.tar));
  }
  const double ratio = compressed ? stored_per_compressed : stored_per_plain;
  return SizedLayer{.id = layer.diff_id,
                    .download_size = static_cast<int64_t>(layer.tar.size),
                    .stored_size = std::llround(ratio * static_cast<double>(size))};
}

// An import also stores each run of small layers as one. A run that is all in the store is taken to
// have been merged already.
void add_merged_runs(std::span<const SizedLayer> layers, int64_t merge_under,
                     std::vector<SizedLayer>& merged) {
  ImageRecord record;
  std::map<std::string, const SizedLayer*> by_id;
  for (const SizedLayer& layer : layers) {
    const int64_t size = std::llround(static_cast<double>(layer.stored_size) / stored_per_plain);
    record.info.layers.push_back({.digest = layer.id, .size = size});
    push_layer(record.stack, layer.id);
    by_id[layer.id] = &layer;
  }
  for (const Stack& run : runs_to_merge(record, merge_under)) {
    SizedLayer sum = {.id = digest_of(join(run, " ")), .in_store = true};
    for (const std::string& id : run) {
      sum.stored_size += by_id.at(id)->stored_size;
      sum.in_store = sum.in_store && by_id.at(id)->in_store;
    }
    merged.push_back(std::move(sum));
  }
}

}  // namespace

Estimator::Estimator(const std::vector<Outcome>& earlier, int64_t merge_under)
    : merge_under_(merge_under) {
  for (const Outcome& outcome : earlier) {
    counted_.insert(outcome.counted_layers.begin(), outcome.counted_layers.end());
  }
}

Result<> Estimator::estimate(Importer& importer, const std::stop_token& stop, Outcome& outcome) {
  DSEC_ASSIGN(const ImageSource image, importer.open(outcome.report.source, stop));
  std::vector<SizedLayer> layers;
  for (const LayerSource& source : image.layers) {
    DSEC_ASSIGN(SizedLayer layer, measure(source, stop));
    if (!layer.id.empty() && !is_counted(layer.id)) {
      DSEC_ASSIGN(layer.in_store, importer.store_has(source));
    }
    layers.push_back(std::move(layer));
  }
  // Only now, so that an image that fails takes no layer away from the others.
  const std::lock_guard lock(mutex_);
  // The layers that it takes over from another image are not merged with its own.
  const auto first_own = std::ranges::find_if(layers, [&](const SizedLayer& layer) {
    return !layer.in_store && !counted_.contains(layer.id);
  });
  std::vector<SizedLayer> all = layers;
  add_merged_runs({layers.begin(), first_own}, merge_under_, all);
  add_merged_runs({first_own, layers.end()}, merge_under_, all);
  for (const SizedLayer& layer : all) {
    if (layer.in_store) continue;
    if (!layer.id.empty()) {
      if (!counted_.insert(layer.id).second) continue;
      outcome.counted_layers.push_back(layer.id);
    }
    outcome.report.download_size += layer.download_size;
    outcome.report.stored_size += layer.stored_size;
  }
  return {};
}

void Estimator::forget_layers() {
  const std::lock_guard lock(mutex_);
  std::unordered_set<std::string>().swap(counted_);
}

bool Estimator::is_counted(const std::string& diff_id) {
  const std::lock_guard lock(mutex_);
  return counted_.contains(diff_id);
}

}  // namespace dsec::layers
