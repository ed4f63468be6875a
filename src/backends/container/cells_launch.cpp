// How a cell is prepared, and becomes a container.

#include "backends/container/cells.h"
#include "backends/mount_layer.h"
#include "base/random.h"
#include "base/text.h"

namespace dsec::backends {

Result<jail::LowerLayers> Cells::mount_layers(const RootLayers& layers) {
  jail::LowerLayers held;
  for (const layers::LocalCopy& layer : layers.images) {
    DSEC_ASSIGN(held.images.emplace_back(), mount_layer(layers_, layer));
  }
  for (const layers::LocalCopy& layer : layers.snapshots) {
    DSEC_ASSIGN(held.snapshots.emplace_back(), mount_layer(layers_, layer));
  }
  return held;
}

Result<Recipe> Cells::recipe_for(const Launch& launch) {
  const SandboxSpec& spec = launch.spec;
  const size_t layer_count = launch.layers.images.size() + launch.layers.snapshots.size();
  if (layer_count > jail::most_layers) {
    return invalid_request(concat("the images have ", layer_count,
                                  " layers together; the limit is ", jail::most_layers));
  }
  DSEC_ASSIGN(jail::LowerLayers held, mount_layers(launch.layers));
  const bool is_favoured = spec.qos == Qos::latency_sensitive;
  return Recipe{
      .layers = std::move(held),
      .disk_mb = spec.disk_limit_mb,
      .order = {.cpu_count = launch.guest.cpu_count,
                .shm_size_mb = spec.shm_size_mb.value_or(1),
                .protected_paths = spec.protected_paths,
                .merges_pages = merges_pages_},
      .limits = {.memory_bytes = spec.memory_limit_mb * MiB,
                 .cpu_cores = spec.cpu_cores_limit,
                 .pids = spec.pids_limit,
                 .cpu_class = is_favoured ? jail::CpuClass::favoured : jail::CpuClass::idle},
      .access = launch.access};
}

Result<> Cells::make_disk(const std::string& cell, int64_t size_mb) {
  return has_directory_disks_ ? directories_.make(cell) : disks_.make(cell, size_mb * MiB);
}

Result<> Cells::fit_disk(const PreparedCell& cell, int64_t size_mb) {
  if (has_directory_disks_) {
    soft_limits_.add(cell.name, size_mb * MiB);
    return directories_.set_limit(cell.name, size_mb * MiB);
  }
  if (cell.disk_mb == size_mb) return {};
  DSEC_TRY(disks_.remove(cell.name));
  return make_disk(cell.name, size_mb);
}

Result<PreparedCell> Cells::prepare(int64_t disk_mb) {
  const std::string name = random_hex(16);
  Defer undo([&] { best_effort(remove(name)); });
  DSEC_ASSIGN(const auto cgroups, cgroups_.make_cell(name));
  DSEC_ASSIGN(const Fd listener, sockets_.listen(name));
  DSEC_ASSIGN(jail::WaitingCell process, spawners_.spawn(cgroups, listener));
  // These two, while it sets itself up.
  Result<> done = make_disk(name, disk_mb);
  // Even after a failure: the process must exist before it can be ended.
  DSEC_TRY(process.await_namespaces());
  if (done) done = gateway_->attach(name);
  DSEC_TRY(process.await_ready());
  DSEC_TRY(done);
  undo.cancel();
  return PreparedCell{name, disk_mb, std::move(process)};
}

Result<> Cells::launch(const PreparedCell& cell, const Recipe& recipe) {
  Defer undo([&] { best_effort(remove(cell.name)); });
  DSEC_TRY(fit_disk(cell, recipe.disk_mb));
  DSEC_ASSIGN(const Fd root, jail::mount_overlay(keeper_, recipe.layers,
                                                 jail::ScratchDisks::overlay_dir(cell.name)));
  DSEC_TRY(cell.process.launch(root, recipe.order));
  // While it makes its mounts. Limits and rules are for commands, and none can run yet.
  DSEC_TRY(cgroups_.limit_cell(cell.name, recipe.limits));
  if (!recipe.access.is_blank()) DSEC_TRY(gateway_->grant(cell.name, recipe.access));
  DSEC_TRY(cell.process.await_guest());
  if (recipe.limits.cpu_class == jail::CpuClass::favoured) {
    DSEC_ASSIGN(const std::vector<pid_t> guests, cgroups_.processes_in("guests/" + cell.name));
    for (const pid_t guest : guests) favoured_.add(guest);
  }
  undo.cancel();
  const std::lock_guard lock(mutex_);
  layers_in_use_[cell.name] = recipe.layers;
  return {};
}

Result<> Cells::equip(const std::string& cell, const Launch& launch) {
  if (launch.gpus.is_empty() && launch.mounts.empty()) return {};
  Defer undo([&] { best_effort(remove(cell)); });
  DSEC_ASSIGN(const Fd guest, open_guest(cell));
  if (!launch.gpus.is_empty()) DSEC_TRY(gpu::inject(launch.gpus, keeper_, guest));
  if (!launch.mounts.empty()) DSEC_TRY(jail::add_host_mounts(launch.mounts, keeper_, guest));
  undo.cancel();
  return {};
}

}  // namespace dsec::backends
