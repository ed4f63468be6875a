#include "backends/fncall/stage.h"

#include <sys/stat.h>

#include "backends/mount_layer.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "guest/memory_view.h"
#include "jail/helper/slot.h"
#include "jail/ids.h"
#include "jail/mount.h"
#include "jail/overlay.h"
#include "starter/protocol.h"

namespace dsec::backends {
namespace {

const std::string& starters_dir() {
  static const std::string dir = concat(jail::stage_dir, "/starter");
  return dir;
}

const std::string& calls_dir() {
  static const std::string dir = concat(jail::stage_dir, "/call");
  return dir;
}

// All that can outlast a call's processes in its network and IPC namespaces: sockets that hold one
// another, what sent packets leave, flow labels, System V objects and message queues. Making those
// namespaces anew would cost more than the rest of a call.
Result<std::string> read_traces() {
  DSEC_ASSIGN(std::string traces, read_file(AT_FDCWD, "/proc/1/net/sockstat"));
  traces.resize(traces.find('\n'));  // the other lines have figures of the host
  DSEC_ASSIGN(const std::string packets, read_file(AT_FDCWD, "/proc/1/net/dev"));
  traces += packets;
  for (const char* path : {"/proc/1/net/ip6_flowlabel", "/proc/sysvipc/shm", "/proc/sysvipc/sem",
                           "/proc/sysvipc/msg"}) {
    const Result<std::string> listed = read_file(AT_FDCWD, path);
    if (!failed_with(listed, ENOENT)) DSEC_TRY(listed);
    traces += listed.value_or("");
  }
  DSEC_ASSIGN(const std::vector<std::string> queues, list_names(AT_FDCWD, "/dev/mqueue"));
  return traces + join(queues, "/");
}

Result<> make_dir_for_root(const std::string& path) {
  DSEC_TRY(make_dir(AT_FDCWD, path));
  return jail::give_to_sandbox_root(AT_FDCWD, path);
}

}  // namespace

Result<> Stage::set_up(const SlotSetting& setting) {
  if (setting.layers.images.size() > jail::most_layers) {
    return invalid_request(concat("the images have ", setting.layers.images.size(),
                                  " layers together; the limit is ", jail::most_layers));
  }
  for (const layers::LocalCopy& layer : setting.layers.images) {
    DSEC_ASSIGN(layers_.images.emplace_back(), mount_layer(jail_.layers, layer));
  }
  lower_dirs_ = jail::lower_dirs(layers_);

  std::map<std::string, Fd> mounts;
  DSEC_TRY(jail_.keeper.visit([&]() -> Result<> {
    for (const std::string_view name : split(lower_dirs_, ':')) {
      DSEC_ASSIGN(mounts[concat(jail::stage_dir, "/", name)], jail::clone_mount(std::string(name)));
    }
    return {};
  }));
  DSEC_TRY(gpu::inject(setting.gpus, jail_.keeper, first_process_));
  return jail_.keeper.visit_process(first_process_, [&]() -> Result<> {
    for (const auto& [path, mount] : mounts) {
      DSEC_TRY(make_dir(AT_FDCWD, path));
      DSEC_TRY(jail::attach(mount, path));
    }
    DSEC_TRY(make_dir(AT_FDCWD, starters_dir()));
    DSEC_TRY(make_dir(AT_FDCWD, calls_dir()));
    return jail::make_read_only("/dev");
  });
}

// In the slot's namespace.
Result<Fd> Stage::mount_root(const std::string& dir) const {
  DSEC_TRY(jail::mount_new("tmpfs", "tmpfs", dir, MS_NOSUID | MS_NODEV, "mode=700"));
  const std::string root = dir + "/root";
  const std::string upper = dir + "/upper";
  const std::string shm = dir + "/shm";
  DSEC_TRY(make_dir(AT_FDCWD, root));
  DSEC_TRY(make_dir(AT_FDCWD, dir + "/work"));
  DSEC_TRY(make_dir_for_root(upper));
  DSEC_TRY(make_dir_for_root(upper + starter::workdir));
  DSEC_TRY(make_dir_for_root(shm));
  DSEC_TRY(DSEC_SYS("chmod", chmod(shm.c_str(), 01777)));

  DSEC_TRY(DSEC_SYS("chdir", chdir(jail::stage_dir)));
  DSEC_TRY(jail::mount_new("overlay", "overlay", root, MS_NODEV | MS_NOATIME,
                           join(jail::writable_overlay_options(lower_dirs_, dir), ",")));
  for (const char* system : {"/proc", "/sys", "/dev"})
    DSEC_TRY(jail::mount_new("a bind", system, root + system, MS_BIND | MS_REC));
  DSEC_TRY(jail::bind_mount(shm, root + "/dev/shm"));
  return open_dir(AT_FDCWD, root);
}

Result<Fd> Stage::mount_starters_root() {
  Fd root;
  DSEC_TRY(jail_.keeper.visit_process(first_process_, [&]() -> Result<> {
    DSEC_ASSIGN(root, mount_root(starters_dir()));
    return {};
  }));
  return root;
}

Result<> Stage::seal_starters_root() {
  return jail_.keeper.visit_process(first_process_,
                                    [] { return jail::make_read_only(starters_dir()); });
}

Result<Fd> Stage::mount_calls_root() {
  Fd root;
  DSEC_TRY(jail_.keeper.visit_process(first_process_, [&]() -> Result<> {
    DSEC_ASSIGN(std::string traces, read_traces());
    if (!first_traces_) {
      first_traces_ = std::move(traces);
    } else if (traces != *first_traces_) {
      return platform_fault("a call has left something in its slot");
    } else {
      DSEC_TRY(DSEC_SYS("unmount a call's root", umount2(calls_dir().c_str(), MNT_DETACH)));
    }
    DSEC_ASSIGN(root, mount_root(calls_dir()));
    return {};
  }));
  return root;
}

Result<> Stage::show_memory_limit(uint64_t bytes) const {
  const auto host_bytes = static_cast<uint64_t>(host_memory_bytes());
  return jail_.keeper.visit_process(first_process_, [&] {
    return write_file(AT_FDCWD, concat(jail::stage_dir, "/", jail::staged_meminfo),
                      guest::meminfo_for(std::min(bytes, host_bytes), ""));
  });
}

}  // namespace dsec::backends
