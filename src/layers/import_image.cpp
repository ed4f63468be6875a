#include "layers/import_image.h"

#include <set>

#include "base/text.h"
#include "base/units.h"
#include "json/json.h"
#include "layers/abandoned.h"

namespace dsec::layers {
namespace {

struct DigestedConfig {
  const ImageConfig& config;

  static void fields(auto& self, auto&& visit) {
    visit("env", self.config.env);
    visit("workdir", self.config.workdir);
    visit("user", self.config.user);
    visit("entrypoint", self.config.entrypoint);
    visit("cmd", self.config.cmd);
    visit("labels", self.config.labels);
  }
};

std::string image_digest(const ImageInfo& info) {
  Hasher hasher;
  hasher.add(concat("dsec-image 1\n", json::dump(DigestedConfig{info.config}), "\n"));
  for (const LayerInfo& layer : info.layers) hasher.add(layer.digest + "\n");
  return hasher.finish();
}

// Overlayfs refuses the same layer twice. The upper one covers all that the lower one gives.
void push_layer(std::vector<LocalCopy>& stack, const ImportedLayer& layer) {
  if (layer.opaque_root) stack.clear();
  std::erase(stack, layer.copy);
  stack.push_back(layer.copy);
}

}  // namespace

Result<ImportedImage> import_image(const std::string& source, Repository& repository,
                                   LayerCache& cache, const std::stop_token& stop,
                                   const std::function<void(const ImportProgress&)>& report) {
  ImportProgress progress;
  const OnRead on_read = [&](uint64_t bytes_done) -> Result<> {
    if (stop.stop_requested()) return abandoned();
    progress.bytes_done = static_cast<int64_t>(bytes_done);
    if (progress.layer > 0) report(progress);
    return {};
  };
  auto make_scratch_file = [&] { return cache.scratch_file(); };
  DSEC_ASSIGN(const ImageSource opened, open_source(source, make_scratch_file, on_read));

  ImportedImage image = {.info = {.config = opened.config}};
  std::set<std::string> counted;
  for (const LayerSource& layer_source : opened.layers) {
    progress = {.layer = progress.layer + 1,
                .layer_count = std::ssize(opened.layers),
                .bytes_total = static_cast<int64_t>(layer_source.tar.size)};
    DSEC_TRY(on_read(0));
    Result<ImportedLayer> layer = repository.import(layer_source, on_read);
    if (!layer && layer_source.diff_id.empty()) return Failure(std::move(layer.error()));
    if (!layer) return with_context(std::move(layer.error()), concat("layer ", progress.layer));
    progress.shared = layer->shared;
    progress.bytes_done = std::max(progress.bytes_done, progress.bytes_total);
    report(progress);

    push_layer(image.stack, *layer);
    image.info.layers.push_back(layer->info);
    if (counted.insert(layer->info.digest).second) image.info.size += layer->info.size;
  }
  image.info.digest = image_digest(image.info);
  image.info.created_at = unix_seconds();
  return image;
}

}  // namespace dsec::layers
