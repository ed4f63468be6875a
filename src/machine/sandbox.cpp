#include "machine/sandbox.h"

#include <sys/socket.h>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/ids.h"
#include "jail/mount.h"
#include "jail/overlay.h"
#include "jail/spawner.h"
#include "machine/layout.h"
#include "machine/link.h"
#include "machine/network.h"
#include "machine/privileged_cell.h"

namespace dsec::machine {
namespace {

constexpr const char* disk_in_keeper = "/disks/sandbox";

// The root's parts, in the keeper's namespace. A container's have its ids, and others the image's.
class RootParts {
 public:
  RootParts(const jail::Keeper& keeper, bool is_container)
      : keeper_(keeper), is_container_(is_container) {}

  Result<Fd> mount(const wire::BootOrder& order, LayerDevices& devices) {
    DSEC_TRY(mount_disk());
    jail::LowerLayers layers;
    DSEC_TRY(keeper_.visit([&] { return finish_own_layers(order, layers); }));
    for (const wire::MachineLayer& layer : order.images) {
      DSEC_ASSIGN(layers.images.emplace_back(), mount_layer(devices, layer));
    }
    for (const wire::MachineLayer& layer : order.snapshots) {
      DSEC_ASSIGN(layers.snapshots.emplace_back(), mount_layer(devices, layer));
    }
    return jail::mount_overlay(keeper_, layers, disk_in_keeper);
  }

 private:
  Result<> shift_ids(const Fd& mount) const {
    mount_attr id_map = {.attr_set = MOUNT_ATTR_IDMAP,
                         .userns_fd = static_cast<uint64_t>(keeper_.user_namespace())};
    DSEC_TRY(DSEC_SYS("id-map a mount",
                      mount_setattr(mount.get(), "", AT_EMPTY_PATH, &id_map, sizeof id_map)));
    return {};
  }

  Result<> give_to_root(const std::string& path) const {
    if (is_container_) return jail::give_to_sandbox_root(AT_FDCWD, path);
    DSEC_TRY(DSEC_SYS("chown", lchown(path.c_str(), 0, 0)));
    return {};
  }

  Result<> put_in_keeper(const Fd& mount, const std::string& path) const {
    return keeper_.visit([&]() -> Result<> {
      DSEC_TRY(make_dir(AT_FDCWD, path));
      return jail::attach(mount, path);
    });
  }

  Result<> mount_disk() const {
    DSEC_TRY(jail::mount_new("ext4", scratch_device, scratch_dir, MS_NODEV | MS_NOATIME,
                             scratch_options));
    const std::string upper = concat(scratch_dir, "/upper");
    DSEC_TRY(make_dir(AT_FDCWD, upper));
    DSEC_TRY(make_dir(AT_FDCWD, concat(scratch_dir, "/work")));
    DSEC_TRY(give_to_root(upper));
    DSEC_ASSIGN(const Fd changes, jail::clone_mount(upper));
    if (!is_container_) DSEC_TRY(shift_ids(changes));
    DSEC_TRY(jail::attach(changes, changes_dir));
    DSEC_ASSIGN(const Fd disk, jail::clone_mount(scratch_dir));
    return put_in_keeper(disk, disk_in_keeper);
  }

  Result<> finish_own_layers(const wire::BootOrder& order, jail::LowerLayers& layers) const {
    DSEC_TRY(write_file(AT_FDCWD, "0/etc/resolv.conf", order.resolver_configuration));
    for (const char* dir : {"0", "0/etc"}) {
      DSEC_ASSIGN(const auto names, list_names(AT_FDCWD, dir));
      for (const std::string& name : names) DSEC_TRY(give_to_root(concat(dir, "/", name)));
    }
    DSEC_TRY(give_to_root("0"));
    if (is_container_) return {};
    // Beneath the images, so that their own /var shows.
    for (const char* dir : {"", "/var", "/var/lib", docker_dir})
      DSEC_TRY(make_dir(AT_FDCWD, concat("bottom", dir)));
    layers.images.push_back(std::make_shared<jail::MountedLayer>("bottom", ""));
    return {};
  }

  Result<jail::LayerMounts::Held> mount_layer(LayerDevices& devices,
                                              const wire::MachineLayer& layer) {
    DSEC_ASSIGN(const Fd mount, devices.mount(layer));
    if (is_container_) DSEC_TRY(shift_ids(mount));
    const std::string name = concat(++mounted_);
    DSEC_TRY(put_in_keeper(mount, name));
    return std::make_shared<jail::MountedLayer>(name, "");
  }

  const jail::Keeper& keeper_;
  bool is_container_;
  int mounted_ = 0;
};

Result<> start_container(const wire::BootOrder& order, const jail::Programs& programs,
                         const jail::CgroupTree& tree, const CellParts& parts) {
  jail::Spawners spawners(programs, tree, 1);
  DSEC_TRY(spawners.start());
  DSEC_ASSIGN(const jail::WaitingCell cell, spawners.spawn(parts.cgroups, parts.listener));
  DSEC_TRY(cell.await_namespaces());
  DSEC_TRY(cell.await_ready());
  DSEC_TRY(cell.launch(parts.root, {.cpu_count = order.cpu_count,
                                    .shm_size_mb = order.shm_size_mb,
                                    .protected_paths = order.protected_paths}));
  return cell.await_guest();
}

}  // namespace

Result<> start_sandbox(const wire::BootOrder& order, LayerDevices& devices) {
  DSEC_ASSIGN(const jail::Programs programs, jail::Programs::load());
  DSEC_ASSIGN(const jail::CgroupTree tree, jail::CgroupTree::open("/run/cgroups", tree_name, ""));
  DSEC_ASSIGN(const jail::Keeper keeper, jail::Keeper::open(programs, tree));

  CellParts parts;
  DSEC_ASSIGN(parts.root, RootParts(keeper, order.is_container).mount(order, devices));
  DSEC_ASSIGN(parts.cgroups, tree.make_cell(cell_name));
  // Its share of the CPU is the host's to keep.
  DSEC_TRY(tree.limit_cell(cell_name, {.memory_bytes = static_cast<uint64_t>(order.memory_bytes),
                                       .cpu_cores = 2 * static_cast<double>(order.cpu_count),
                                       .pids = order.pids,
                                       .cpu_class = jail::CpuClass::normal}));
  DSEC_ASSIGN(parts.listener, at_socket(guest_socket, ::bind));
  DSEC_TRY(DSEC_SYS("listen", listen(parts.listener.get(), SOMAXCONN)));
  DSEC_TRY(order.is_container ? start_container(order, programs, tree, parts)
                              : start_privileged_cell(order, programs.guest, parts));

  DSEC_ASSIGN(const auto guests, tree.processes_in(concat("guests/", cell_name)));
  if (guests.empty()) return platform_fault("the guest has ended");
  return give_network_to(guests.front());
}

Result<Fd> connect_to_guest() { return at_socket(guest_socket, ::connect); }

}  // namespace dsec::machine
