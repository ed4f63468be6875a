#include "layers/batches/estimate.h"

#include <cmath>
#include <filesystem>

#include "layers/abandoned.h"
#include "layers/source/decompress.h"

namespace dsec::layers {
namespace {

// Bytes in the store for each byte of a layer's source, as measured on the Debian test images.
constexpr double stored_per_compressed = 1.05;
constexpr double stored_per_plain = 0.38;

struct MissingLayer {
  std::string diff_id;
  int64_t download_size = 0;
  int64_t stored_size = 0;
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

Result<MissingLayer> measure(const LayerSource& layer, const std::stop_token& stop) {
  uint64_t size = layer.tar.size;
  bool compressed = false;
  if (!layer.directory.empty()) {
    DSEC_ASSIGN(size, size_of_files(layer.directory, stop));
  } else if (layer.download) {
    compressed = layer.stored_digest != layer.diff_id;
  } else {
    DSEC_ASSIGN(const Compression compression, compression_of(layer.tar));
    compressed = compression != Compression::none;
  }
  const double ratio = compressed ? stored_per_compressed : stored_per_plain;
  return MissingLayer{.diff_id = layer.diff_id,
                      .download_size = static_cast<int64_t>(layer.tar.size),
                      .stored_size = std::llround(ratio * static_cast<double>(size))};
}

}  // namespace

Estimator::Estimator(const std::vector<Outcome>& earlier) {
  for (const Outcome& outcome : earlier) {
    counted_.insert(outcome.counted_layers.begin(), outcome.counted_layers.end());
  }
}

Result<> Estimator::estimate(Importer& importer, const std::stop_token& stop, Outcome& outcome) {
  DSEC_ASSIGN(const ImageSource image, importer.open(outcome.report.source, stop));
  std::vector<MissingLayer> missing;
  for (const LayerSource& layer : image.layers) {
    if (!layer.diff_id.empty()) {
      if (is_counted(layer.diff_id)) continue;
      DSEC_ASSIGN(const bool stored, importer.store_has(layer));
      if (stored) continue;
    }
    DSEC_ASSIGN(missing.emplace_back(), measure(layer, stop));
  }
  // Only now, so that an image that fails takes no layer away from the others.
  const std::lock_guard lock(mutex_);
  for (const MissingLayer& layer : missing) {
    if (!layer.diff_id.empty()) {
      if (!counted_.insert(layer.diff_id).second) continue;
      outcome.counted_layers.push_back(layer.diff_id);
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
