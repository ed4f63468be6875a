#include "layers/import/compose.h"

#include <algorithm>

namespace dsec::layers {
namespace {

// Bounds what is stored twice when images share only some of a run.
constexpr int64_t small_sizes_in_a_run = 16;

bool has(const Stack& stack, const std::string& layer) {
  return std::ranges::find(stack, layer) != stack.end();
}

}  // namespace

const Stack& stack_of(const ImageRecord& record, Role role) {
  return role == Role::part && record.part_stack ? *record.part_stack : record.stack;
}

std::vector<Stack> runs_to_merge(const ImageRecord& record, int64_t small_size) {
  std::vector<Stack> runs(1);
  int64_t run_size = 0;
  for (int64_t below = 0; const std::string& digest : record.stack) {
    const bool is_first_own = below++ == record.inherited;
    // What is not among the layers has been merged already.
    const auto layer = std::ranges::find(record.info.layers, digest, &LayerInfo::digest);
    const bool is_small = layer != record.info.layers.end() && layer->size < small_size;
    if (!is_small || is_first_own || run_size + layer->size > small_sizes_in_a_run * small_size) {
      runs.emplace_back();
      run_size = 0;
    }
    if (!is_small) continue;
    runs.back().push_back(digest);
    run_size += layer->size;
  }
  std::erase_if(runs, [&](const Stack& run) { return record.composed || run.size() < 2; });
  return runs;
}

void replace_run(ImageRecord& record, const Stack& run, const std::string& merged) {
  Stack stack;
  for (const std::string& layer : record.stack) push_layer(stack, has(run, layer) ? merged : layer);
  record.stack = std::move(stack);
  for (LayerInfo& layer : record.info.layers) {
    if (has(run, layer.digest)) layer.merged_into = merged;
  }
}

ImageRecord packed_record(std::span<const RecordPtr> images, bool has_workspace,
                          const LayerInfo& changes) {
  ImageRecord packed = *images.front();
  Stack own = packed.part_stack.value_or(Stack());
  for (size_t index = 1; index < images.size(); ++index) {
    const Stack& added = stack_of(*images[index], Role::part);
    for (const LayerInfo& layer : images[index]->info.layers) {
      if (has(added, layer.digest) || has(added, layer.merged_into)) {
        packed.info.layers.push_back(layer);
      }
    }
    for (const std::string& layer : added) {
      push_layer(packed.stack, layer);
      if (has_workspace && index == 1) push_layer(own, layer);
    }
    packed.composed = true;
  }
  packed.info.layers.push_back(changes);
  push_layer(packed.stack, changes.digest);
  push_layer(own, changes.digest);
  packed.part_stack = std::move(own);
  return packed;
}

}  // namespace dsec::layers
