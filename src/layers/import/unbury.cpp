#include "layers/import/unbury.h"

#include <algorithm>
#include <map>

#include "layers/abandoned.h"
#include "layers/import/compose.h"
#include "layers/rewrite/buried.h"

namespace dsec::layers {
namespace {

using Replacements = std::map<std::string, LayerInfo>;

// The layers as they came. A merged one has lost what its parts hide of each other, but the image
// keeps the parts too.
Stack unmerged_layers(const ImageRecord& image) {
  Stack layers;
  for (const LayerInfo& layer : image.info.layers) push_layer(layers, layer.digest);
  return layers;
}

bool is_mounted(const ImageRecord& image, const std::string& digest) {
  return std::ranges::any_of(image.info.layers, [&](const LayerInfo& layer) {
    const std::string& mounted = layer.merged_into.empty() ? layer.digest : layer.merged_into;
    return layer.digest == digest && std::ranges::count(image.stack, mounted) > 0;
  });
}

Result<> search(const Unburier& with, const ImageRecord& image, const ImageLayers::Matters& matters,
                BuriedFiles& buried) {
  DSEC_TRY(with.repository.retain(layers_of(image), with.work));
  const Stack layers = unmerged_layers(image);
  if (layers.size() < 2) return {};
  for (const std::string& digest : layers) {
    DSEC_ASSIGN(LayerBytes layer, with.store.open(digest));
    DSEC_TRY(buried.add_layer(std::move(layer), is_mounted(image, digest)));
  }
  return buried.find(matters,
                     [&] { return with.work.stop.stop_requested() ? abandoned() : Result<>(); });
}

// A merged layer that has a replaced part gives way to its parts.
void replace_layers(ImageRecord& record, const Replacements& replacements) {
  std::map<std::string, Stack> successors;
  for (const LayerInfo& layer : record.info.layers) {
    if (!layer.merged_into.empty() && replacements.contains(layer.digest)) {
      successors[layer.merged_into];
    }
  }
  for (LayerInfo& layer : record.info.layers) {
    const auto merged = successors.find(layer.merged_into);
    if (const auto found = replacements.find(layer.digest); found != replacements.end()) {
      layer = found->second;
    }
    if (merged == successors.end()) continue;
    layer.merged_into.clear();
    merged->second.push_back(layer.digest);
  }
  for (const auto& [digest, layer] : replacements) successors.emplace(digest, Stack{layer.digest});
  auto renew = [&](Stack& stack) {
    for (const std::string& old : std::exchange(stack, {})) {
      const auto found = successors.find(old);
      for (const std::string& layer : found == successors.end() ? Stack{old} : found->second) {
        push_layer(stack, layer);
      }
    }
  };
  renew(record.stack);
  if (record.part_stack) renew(*record.part_stack);
}

}  // namespace

Result<std::vector<ImageLayers::BuriedFile>> Unburier::list(
    const ImageRecord& image, const ImageLayers::Matters& matters) const {
  BuriedFiles buried;
  DSEC_TRY(search(*this, image, matters, buried));
  std::map<std::string_view, bool> losses;
  for (const BuriedFiles::Entry& entry : buried.entries()) {
    if (entry.is_loss) losses[entry.path] = entry.cover == nullptr;
  }
  std::vector<ImageLayers::BuriedFile> files;
  files.reserve(losses.size());
  for (const auto& [path, deleted] : losses) files.push_back({std::string(path), deleted});
  return files;
}

Result<ImageRecord> Unburier::drop(const ImageRecord& original, const ImageRecord& source,
                                   const ImageLayers::Rewrite& rewrite) const {
  BuriedFiles buried;
  DSEC_TRY(search(*this, source, rewrite.matters, buried));
  const bool is_packed = rewrite.source != rewrite.original;
  const Stack layers = unmerged_layers(source);
  std::map<size_t, std::vector<const BuriedFiles::Entry*>> dropped;
  for (const BuriedFiles::Entry& entry : buried.entries()) {
    if (entry.is_loss || (is_packed && entry.hidden_by_top)) dropped[entry.layer].push_back(&entry);
  }
  Replacements replacements;
  for (const auto& in_layer : dropped) {
    const LayerContents contents = [&](erofs::Tree& tree, erofs::DataSink& data) {
      return buried.copy_without(in_layer.first, in_layer.second, tree, data);
    };
    DSEC_ASSIGN(const AddedLayer added, repository.add(contents, work));
    replacements[layers[in_layer.first]] = added.info;
  }

  ImageRecord record = source;
  record.info.config = rewrite.config;
  if (!original.part_stack) record.part_stack.reset();
  replace_layers(record, replacements);
  // What the original has too is worth sharing, and so is not merged with the rest.
  record.inherited = std::ranges::mismatch(record.stack, original.stack).in1 - record.stack.begin();
  if (!record.part_stack && !replacements.empty()) {
    for (const Stack& run : runs_to_merge(record, merge_under)) {
      DSEC_ASSIGN(const AddedLayer merged, repository.merge(run, work));
      replace_run(record, run, merged.info.digest);
    }
  }
  seal(record);
  return record;
}

}  // namespace dsec::layers
