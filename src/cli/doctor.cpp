#include "cli/doctor.h"

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>

#include "backends/vm/shape.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/config.h"
#include "cli/output.h"
#include "egress/trap/trap.h"
#include "jail/cgroup_layout.h"
#include "jail/subprocess.h"
#include "json/json.h"
#include "layers/cache/server/layer_server.h"

namespace dsec::cli {
namespace {

enum class Verdict : uint8_t { ok, warning, failed };
constexpr auto names_of(Verdict /*tag*/) {
  return std::to_array<std::string_view>({"ok", "warning", "failed"});
}

struct Finding {
  std::string check;
  Verdict status;
  std::string detail;

  static void fields(auto& self, auto&& visit) {
    visit("check", self.check);
    visit("status", self.status);
    visit("detail", self.detail);
  }
};

template <class T>
Finding required(std::string check, const Result<T>& probe, std::string_view good,
                 std::string_view remedy) {
  if (probe) return {std::move(check), Verdict::ok, std::string(good)};
  return {std::move(check), Verdict::failed, concat(probe.error().message, "; ", remedy)};
}

Finding check_root() {
  if (geteuid() == 0) return {"user", Verdict::ok, "root"};
  return {"user", Verdict::failed, "the server must run as root, and so must this check"};
}

Finding check_kernel() {
  utsname host{};
  uname(&host);
  const std::vector<std::string_view> parts = split(host.release, '.');
  auto number = [&](size_t index) {
    const std::string_view part = index < parts.size() ? parts[index] : "";
    return parse_number<int>(part.substr(0, part.find_first_not_of("0123456789"))).value_or(0);
  };
  if (std::pair(number(0), number(1)) >= std::pair(6, 1))
    return {"kernel", Verdict::ok, host.release};
  return {"kernel", Verdict::failed, concat(host.release, "; Linux 6.1 or later is needed")};
}

Finding check_cgroups() {
  const Result<std::vector<jail::Hierarchy>> layout = jail::read_cgroup_layout();
  if (!layout) return {"cgroups", Verdict::failed, layout.error().message};
  const jail::Hierarchy& v2 = layout->front();
  const std::string offered =
      read_file(AT_FDCWD, v2.mount_point + "/cgroup.controllers").value_or("");
  for (const std::string& controller : v2.controllers) {
    if (std::ranges::count(split(trim(offered), ' '), controller) > 0) continue;
    return {"cgroups", Verdict::failed,
            concat("no ", controller, " controller, so limits cannot be set")};
  }
  return {"cgroups", Verdict::ok, layout->size() == 1 ? "v2" : "hybrid: v2, with limits on v1"};
}

Finding check_file_system(const char* type, std::string_view use) {
  return required(type, DSEC_SYS_FD("fsopen", fsopen(type, FSOPEN_CLOEXEC)), use,
                  concat("without it there are no sandboxes; try `modprobe ", type, "`"));
}

Finding check_fuse() {
  const Result<> probe = layers::probe_layer_server();
  if (probe) return {"fuse", Verdict::ok, "for lazy loading"};
  return {"fuse", Verdict::warning,
          concat(probe.error().message,
                 "; without it a create first fetches the whole of each "
                 "layer that the node lacks; try `modprobe fuse`")};
}

Finding check_sk_lookup() {
  const Result<> probe = egress::probe_trap();
  if (probe) return {"sk_lookup", Verdict::ok, "for the network"};
  return {"sk_lookup", Verdict::warning,
          probe.error().message + "; without eBPF sandboxes have loopback alone"};
}

Finding check_microvms() {
  const Result<backends::Shape> shape = backends::shape_of_host({});
  if (!shape) return {"microvm", Verdict::warning, shape.error().message};
  if (shape->accelerator == backends::Accelerator::kvm)
    return {"microvm", Verdict::ok, "/dev/kvm opens; the first microVM shows whether it works"};
  return {"microvm", Verdict::warning, "there is no /dev/kvm, so microVMs are emulated, and slow"};
}

Finding check_user_namespaces() {
  const std::string text = read_file(AT_FDCWD, "/proc/sys/user/max_user_namespaces").value_or("");
  const int64_t most = parse_number<int64_t>(trim(text)).value_or(0);
  Verdict status = most < host_capacity() ? Verdict::warning : Verdict::ok;
  if (most == 0) status = Verdict::failed;
  return {"user namespaces", status,
          concat("user.max_user_namespaces is ", most, "; a sandbox takes one")};
}

Finding check_state_dir(const std::string& state_dir) {
  std::filesystem::path path = std::filesystem::absolute(state_dir);
  struct statfs disk{};
  while (statfs(path.c_str(), &disk) != 0 && path.has_relative_path()) path = path.parent_path();
  const auto free_bytes = static_cast<int64_t>(disk.f_bavail * disk.f_bsize);
  const std::string room = concat(size_text(free_bytes), " free under ", path.string());
  if (disk.f_type == TMPFS_MAGIC) {
    return {"state directory", Verdict::warning,
            room + ", on tmpfs: what sandboxes write will take memory"};
  }
  if (const Result<Fd> trial = open_at(AT_FDCWD, path, O_TMPFILE | O_RDWR, 0600); !trial) {
    return {"state directory", Verdict::failed,
            trial.error().message + "; disks need a local file system"};
  }
  const bool tight = free_bytes < static_cast<int64_t>(16 * GiB);
  return {"state directory", tight ? Verdict::warning : Verdict::ok,
          tight ? room + ": sandboxes can fill it before they reach their own limits" : room};
}

Finding check_capacity() {
  const int64_t capacity = host_capacity();
  return {"capacity", capacity < 1000 ? Verdict::warning : Verdict::ok,
          concat(capacity, " sandboxes by default, from `ulimit -Hn`, kernel.pid_max and memory")};
}

}  // namespace

Result<int> run_doctor(const DoctorOptions& options) {
  const Listing<Finding> findings = {{
      check_root(),
      check_kernel(),
      check_cgroups(),
      check_user_namespaces(),
      check_file_system("erofs", "for layers"),
      check_fuse(),
      check_sk_lookup(),
      check_file_system("overlay", "for root file systems"),
      check_file_system("ext4", "for writable disks"),
      required("loop devices", open_at(AT_FDCWD, "/dev/loop-control", O_RDWR), "for writable disks",
               "without them there are no sandboxes; try `modprobe loop`"),
      required("mke2fs", jail::find_tool("mke2fs", "e2fsprogs"), "for writable disks",
               "without it there are no sandboxes"),
      check_microvms(),
      check_state_dir(options.state_dir),
      check_capacity(),
  }};
  std::vector<Row> rows = {{"CHECK", "STATUS", "DETAIL"}};
  for (const Finding& finding : findings.items) {
    rows.push_back({finding.check, std::string(name_of(finding.status)), finding.detail});
  }
  DSEC_TRY(options.json ? print_line(json::dump(findings.items)) : print_table(std::move(rows)));
  return std::ranges::count(findings.items, Verdict::failed, &Finding::status) > 0 ? 1 : 0;
}

}  // namespace dsec::cli
