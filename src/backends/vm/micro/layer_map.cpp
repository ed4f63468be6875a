#include "backends/vm/micro/layer_map.h"

#include <algorithm>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"

namespace dsec::backends {
namespace {

// Each takes two partitions of 255, or two slots of the PCI bus.
constexpr size_t most_layers_as_memory = 127;
constexpr size_t most_layers_as_disks = 11;
constexpr int64_t device_alignment = 2 * MiB;

Result<wire::Extent> add_part(LayerMap& map, const std::string& path) {
  if (path.empty()) return wire::Extent();
  DSEC_ASSIGN(Fd file, open_at(AT_FDCWD, path, O_RDONLY));
  DSEC_ASSIGN(const off_t size, DSEC_SYS("measure a layer", lseek(file.get(), 0, SEEK_END)));
  const wire::Extent extent = {map.size, size};
  if (size > 0) map.parts.push_back({std::move(file), extent});
  map.size += size;
  return extent;
}

Result<std::vector<wire::MachineLayer>> add_layers(LayerMap& map,
                                                   std::span<const layers::LocalCopy> layers) {
  std::vector<wire::MachineLayer> added;
  for (auto layer = layers.begin(); layer != layers.end(); ++layer) {
    // Its higher place hides all that the lower would show.
    auto is_same = [&](const layers::LocalCopy& other) {
      return other->digest == (*layer)->digest;
    };
    if (std::any_of(layer + 1, layers.end(), is_same)) continue;
    DSEC_ASSIGN(const layers::MountSource source, layers::source_of(**layer));
    DSEC_ASSIGN(added.emplace_back().metadata, add_part(map, source.metadata_path));
    DSEC_ASSIGN(added.back().data, add_part(map, source.data_path));
  }
  return added;
}

}  // namespace

Result<LayerMap> LayerMap::open(const Shape& shape, const RootLayers& layers) {
  const size_t count = layers.images.size() + layers.snapshots.size();
  const size_t most =
      shape.layer_device == LayerDevice::pmem ? most_layers_as_memory : most_layers_as_disks;
  if (count > most) {
    return invalid_request(
        concat("the images have ", count, " layers together; the limit for a microVM is ", most));
  }
  LayerMap map;
  DSEC_ASSIGN(map.system.metadata, add_part(map, shape.bundle + "/system.erofs"));
  DSEC_ASSIGN(map.images, add_layers(map, layers.images));
  DSEC_ASSIGN(map.snapshots, add_layers(map, layers.snapshots));
  map.size += -map.size & (device_alignment - 1);
  return map;
}

}  // namespace dsec::backends
