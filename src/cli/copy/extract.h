#pragma once

#include <filesystem>

#include "cli/copy/download_reader.h"
#include "cli/signal_guard.h"

namespace dsec::cli {

// Puts a download at `target`, whose parent must exist: a file, or a tree that is merged into it.
//
// It follows no link at or beneath `target`, not even an older one, and so writes nowhere else.
// Each file appears whole or not at all, and a directory that it made is removed again after an
// error.
Result<> extract(DownloadReader& download, const std::filesystem::path& target,
                 SignalGuard& signals);

}  // namespace dsec::cli
