#pragma once

#include "jail/keeper.h"

// Network namespaces that last with no process in them, as a paused machine's must. Each has only
// loopback, belongs to the host's root, and is held by the keeper under its cell's name.
namespace dsec::jail {

Result<> pin_new_network(const Keeper& keeper, const std::string& cell);

// Fails with ENOENT if the cell has none.
Result<Fd> open_pinned_network(const Keeper& keeper, const std::string& cell);

// Succeeds if it has none.
Result<> unpin_network(const Keeper& keeper, const std::string& cell);

}  // namespace dsec::jail
