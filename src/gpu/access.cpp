#include "gpu/access.h"

#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/keeper.h"
#include "jail/mount.h"
#include "model/command.h"

namespace dsec::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view library_dir = "/dev/driver/lib";
constexpr std::string_view program_dir = "/dev/driver/bin";

struct DriverFile {
  Fd mount;
  std::vector<std::string> links;  // such as libcuda.so.1, as ldconfig made them on the host
};
using DriverFiles = std::map<std::string, DriverFile>;  // by their paths in the sandbox

// A spec also lists 32-bit libraries of the same names, firmware, settings and sockets.
Result<bool> is_native_program(const std::string& path) {
  if (std::error_code error; fs::exists(path, error) && !fs::is_regular_file(path, error))
    return false;
  DSEC_ASSIGN(const Fd file, open_at(AT_FDCWD, path, O_RDONLY));
  constexpr std::string_view elf64 = "\177ELF\2";
  std::array<char, elf64.size()> start{};
  DSEC_TRY(DSEC_SYS("read " + path, read(file.get(), start.data(), start.size())));
  return std::string_view(start.data(), start.size()) == elf64;
}

Result<std::vector<std::string>> links_to(const fs::path& file) {
  DSEC_ASSIGN(std::vector<std::string> names, list_names(AT_FDCWD, file.parent_path()));
  const std::string own = file.filename();
  const std::string stem = own.substr(0, own.find(".so"));
  std::erase_if(names, [&](const std::string& name) {
    std::error_code error;
    return name == own || !name.starts_with(stem) ||
           !fs::equivalent(file.parent_path() / name, file, error);
  });
  return names;
}

Result<DriverFiles> open_driver_files(const Access& access) {
  DriverFiles files;
  for (const std::string& path : access.driver_files) {
    const std::string name = fs::path(path).filename();
    const bool is_library = name.contains(".so");
    DSEC_ASSIGN(const bool is_wanted, is_native_program(path));
    if (!is_wanted || !(is_library || path.ends_with("bin/" + name))) continue;
    DriverFile file;
    DSEC_ASSIGN(file.mount, jail::clone_mount(path));
    // Private, or the host would see what is mounted on it.
    mount_attr inert = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
                        .propagation = MS_PRIVATE};
    DSEC_TRY(DSEC_SYS("protect a driver's file",
                      mount_setattr(file.mount.get(), "", AT_EMPTY_PATH, &inert, sizeof inert)));
    DSEC_ASSIGN(file.links, is_library ? links_to(path) : std::vector<std::string>());
    files.emplace(concat(is_library ? library_dir : program_dir, "/", name), std::move(file));
  }
  return files;
}

Result<> make_parents(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) return system_failure("make the parents of " + path.string(), error.value());
  return {};
}

void append_to_list(StringMap& environment, const std::string& name, std::string_view item) {
  std::string& list = environment[name];
  list += concat(list.empty() ? "" : ":", item);
}

}  // namespace

void Access::add(const Access& more) {
  devices.insert(more.devices.begin(), more.devices.end());
  driver_files.insert(more.driver_files.begin(), more.driver_files.end());
  env.insert(more.env.begin(), more.env.end());
}

void Access::apply_to(StringMap& environment) const {
  if (is_empty()) return;
  for (const auto& [name, value] : env) environment[name] = value;
  environment.emplace("PATH", default_search_path);
  append_to_list(environment, "PATH", program_dir);
  append_to_list(environment, "LD_LIBRARY_PATH", library_dir);
}

Result<> inject(const Access& access, const jail::Keeper& keeper, const Fd& pidfd) {
  if (access.is_empty()) return {};
  DSEC_ASSIGN(const DriverFiles files, open_driver_files(access));
  return keeper.visit_process(pidfd, [&]() -> Result<> {
    for (const auto& device : access.devices) {
      const char* const path = device.first.c_str();
      DSEC_TRY(make_parents(path));
      DSEC_TRY(DSEC_SYS("make " + device.first, mknod(path, S_IFCHR, device.second)));
      DSEC_TRY(DSEC_SYS("chmod", chmod(path, 0666)));
    }
    for (const auto& [path, file] : files) {
      DSEC_TRY(make_parents(path));
      DSEC_TRY(write_file(AT_FDCWD, path, ""));
      DSEC_TRY(jail::attach(file.mount, path));
    }
    for (const auto& [path, file] : files) {
      for (const std::string& link : file.links) {
        const std::string& target = path;
        const auto made =
            DSEC_SYS("symlink", symlink(target.c_str(), concat(library_dir, "/", link).c_str()));
        if (!failed_with(made, EEXIST)) DSEC_TRY(made);
      }
    }
    return {};
  });
}

}  // namespace dsec::gpu
