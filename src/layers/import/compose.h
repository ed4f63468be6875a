#pragma once

#include <span>
#include <vector>

#include "layers/image_record.h"

// How images are made of layers and of other images. Plain functions of values.
namespace dsec::layers {

// As a workspace or a toolkit, a packed image leaves out the base that it was made on.
enum class Role : uint8_t { base, part };

const Stack& stack_of(const ImageRecord& record, Role role);

// The runs of two or more adjacent layers, each under `small_size`, that should become one layer.
// Larger layers stay apart, since they are worth sharing with other images.
std::vector<Stack> runs_to_merge(const ImageRecord& record, int64_t small_size);
void replace_run(ImageRecord& record, const Stack& run, const std::string& merged);

// A sandbox's images (base, workspace, toolkits) with its changes on top. Not yet named or sealed.
ImageRecord packed_record(std::span<const RecordPtr> images, bool has_workspace,
                          const LayerInfo& changes);

}  // namespace dsec::layers
