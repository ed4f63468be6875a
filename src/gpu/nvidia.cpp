#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/text.h"
#include "gpu/inventory.h"

namespace dsec::gpu {
namespace {

constexpr std::array library_dirs = {"/usr/lib/x86_64-linux-gnu",
                                     "/usr/lib/x86_64-linux-gnu/nvidia/current",
                                     "/usr/lib/aarch64-linux-gnu",
                                     "/usr/lib/aarch64-linux-gnu/nvidia/current",
                                     "/usr/lib64",
                                     "/usr/lib",
                                     "/usr/local/nvidia/lib64"};
constexpr std::array programs = {"/usr/bin/nvidia-smi", "/usr/local/nvidia/bin/nvidia-smi"};

// The shorter first, so that numbers in them are in order.
std::vector<std::string> names_in(const std::string& dir) {
  auto names = list_names(AT_FDCWD, dir).value_or(std::vector<std::string>());
  std::ranges::sort(names, {},
                    [](const std::string& name) { return std::pair(name.size(), name); });
  return names;
}

// From lines of "Name: value".
Result<std::string> read_field(const std::string& path, std::string_view name) {
  DSEC_ASSIGN(const std::string text, read_file(AT_FDCWD, path));
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(concat(name, ":"))) return std::string(trim(line.substr(name.size() + 1)));
  }
  return platform_fault(concat(quote(path), " has no ", quote(name)));
}

Result<> add_device(Access& access, const std::string& root, const std::string& path) {
  DSEC_ASSIGN(const dev_t number, device_number(root + path));
  access.devices[path] = number;
  return {};
}

Result<Access> find_driver(const std::string& root) {
  Access access;
  DSEC_TRY(add_device(access, root, "/dev/nvidiactl"));
  if (Result<> added = add_device(access, root, "/dev/nvidia-uvm"); !added)
    return with_context(std::move(added.error()), "run `nvidia-modprobe -u -c 0`");
  best_effort(add_device(access, root, "/dev/nvidia-uvm-tools"));

  DSEC_ASSIGN(const std::string version, read_file(AT_FDCWD, root + "/sys/module/nvidia/version"));
  for (const char* dir : library_dirs) {
    for (const std::string& name : names_in(root + dir)) {
      if (name.ends_with(concat(".so.", trim(version))))
        access.driver_files.insert(concat(root, dir, "/", name));
    }
  }
  if (access.driver_files.empty())
    return platform_fault(concat("found no library of NVIDIA's driver ", trim(version)));
  for (const char* program : programs) {
    if (::access((root + program).c_str(), X_OK) == 0) access.driver_files.insert(root + program);
  }
  return access;
}

Result<> add_capability(Access& access, const std::string& root, const std::string& dir) {
  DSEC_ASSIGN(const std::string minor, read_field(dir + "/access", "DeviceFileMinor"));
  return add_device(access, root, "/dev/nvidia-caps/nvidia-cap" + minor);
}

// Each pair of a GPU instance, "giN", and a compute instance in it, "ciN".
Result<> add_instances(const std::string& root, const std::string& minor, const Gpu& whole,
                       std::vector<Gpu>& gpus) {
  const std::string mig = concat(root, "/proc/driver/nvidia/capabilities/gpu", minor, "/mig");
  size_t count = 0;
  for (const std::string& outer : names_in(mig)) {
    for (const std::string& inner : names_in(concat(mig, "/", outer))) {
      if (!inner.starts_with("ci")) continue;
      Gpu instance = {{concat(whole.names[0], ":", count++)}, whole.access};
      DSEC_TRY(add_capability(instance.access, root, concat(mig, "/", outer)));
      DSEC_TRY(add_capability(instance.access, root, concat(mig, "/", outer, "/", inner)));
      gpus.push_back(std::move(instance));
    }
  }
  return {};
}

}  // namespace

Result<std::vector<Gpu>> find_nvidia_gpus(const std::string& root) {
  std::vector<Gpu> gpus;
  const std::string described = root + "/proc/driver/nvidia/gpus";
  // By their bus addresses, as nvidia-smi numbers them.
  const std::vector<std::string> addresses = names_in(described);
  if (addresses.empty()) return gpus;
  DSEC_ASSIGN(const Access driver, find_driver(root));
  for (size_t index = 0; index < addresses.size(); ++index) {
    const std::string information = concat(described, "/", addresses[index], "/information");
    DSEC_ASSIGN(const std::string minor, read_field(information, "Device Minor"));
    DSEC_ASSIGN(const std::string uuid, read_field(information, "GPU UUID"));
    Gpu whole = {{concat(index), uuid}, driver};
    // In a container, /proc also tells of GPUs that it was not given.
    if (!add_device(whole.access, root, "/dev/nvidia" + minor)) continue;
    gpus.push_back(whole);
    DSEC_TRY(add_instances(root, minor, whole, gpus));
  }
  return gpus;
}

}  // namespace dsec::gpu
