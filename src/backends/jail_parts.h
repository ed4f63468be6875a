#pragma once

namespace dsec::jail {
class CgroupTree;
class Keeper;
class LayerMounts;
class ScratchDisks;
class Spawners;
}  // namespace dsec::jail

namespace dsec::backends {

// What a node's backends share.
struct JailParts {
  const jail::CgroupTree& cgroups;
  const jail::Keeper& keeper;
  jail::Spawners& spawners;
  jail::LayerMounts& layers;
  jail::ScratchDisks& disks;
};

}  // namespace dsec::backends
