#pragma once

#include "backends/fncall/step.h"

// Files into and out of a call's root, while none of its programs runs. Links are followed only
// within the root's own file system. Every call blocks.
namespace dsec::backends {

Result<> place_files(const Fd& root, std::span<const StepFile> files);

// Leaves out a path at which there is no regular file.
Result<std::vector<StepOutput>> fetch_files(const Fd& root, std::span<const std::string> paths);

// The regular files beneath the working directory, but for those `placed`.
Result<std::vector<StepOutput>> find_new_files(const Fd& root, std::span<const StepFile> placed);

// An unnamed file with these bytes.
Result<Fd> make_memory_file(std::string_view bytes);

}  // namespace dsec::backends
