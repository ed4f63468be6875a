#pragma once

#include "cli/backup/archive.h"
#include "node/state_dir.h"

// What a backup takes from a state directory, and puts back.
namespace dsec::cli::backup {

// Fills in the manifest's store. The databases pass through the folder `scratch`, which it makes.
Result<> save_machine(const std::string& state_dir, Manifest& manifest, const Fd& file,
                      const std::string& scratch);

Result<> restore_machine(const Fd& file, const std::string& state_dir, bool force);

// Fails if a restore died while it was exchanging the files, so that they are a mixture.
Result<> check_no_restore_is_unfinished(const node::StateDir& state);

}  // namespace dsec::cli::backup
