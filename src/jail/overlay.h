#pragma once

#include <vector>

#include "jail/layer_mounts.h"

namespace dsec::jail {

// Overlayfs takes 500, and one is ours.
inline constexpr size_t most_layers = 499;

// The sandbox's root, attached nowhere yet. `layers` are lowest first.
Result<Fd> mount_overlay(const Keeper& keeper, const std::vector<LayerMounts::Held>& layers,
                         const std::string& disk);

}  // namespace dsec::jail
