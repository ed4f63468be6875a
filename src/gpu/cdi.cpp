#include <sys/sysmacros.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "gpu/inventory.h"

namespace dsec::gpu {
namespace {

std::string text_at(const YAML::Node& map, const char* name, const std::string& otherwise = {}) {
  return map[name].as<std::string>(otherwise);
}

Result<Access> read_edits(const YAML::Node& edits) {
  Access access;
  if (!edits || edits.IsNull()) return access;
  for (const YAML::Node& node : edits["deviceNodes"]) {
    const std::string path = text_at(node, "path");
    if (!path.starts_with("/dev/") || path.contains("/.."))
      return invalid_request(concat("the device ", quote(path), " is not beneath /dev"));
    if (text_at(node, "type", "c") == "b")
      return invalid_request(concat(quote(path), " is not a character device"));
    const auto major = node["major"].as<unsigned>(0);
    DSEC_ASSIGN(access.devices[path], major != 0 ? makedev(major, node["minor"].as<unsigned>(0))
                                                 : device_number(text_at(node, "hostPath", path)));
  }
  for (const YAML::Node& mount : edits["mounts"]) {
    if (const std::string path = text_at(mount, "hostPath"); path.starts_with('/'))
      access.driver_files.insert(path);
  }
  for (const YAML::Node& variable : edits["env"]) {
    const auto text = variable.as<std::string>();
    const size_t equals = text.find('=');
    if (equals != std::string::npos) access.env[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return access;
}

// JSON is YAML too.
Result<> add_spec(const std::string& text, std::vector<Gpu>& gpus) try {
  const YAML::Node spec = YAML::Load(text);
  const std::string kind = text_at(spec, "kind");
  if (!kind.ends_with("/gpu")) return {};
  DSEC_ASSIGN(const Access common, read_edits(spec["containerEdits"]));
  for (const YAML::Node& device : spec["devices"]) {
    const std::string name = text_at(device, "name");
    DSEC_ASSIGN(Access access, read_edits(device["containerEdits"]));
    if (name == "all" || access.is_empty()) continue;
    access.add(common);
    // A spec lists each GPU by its index, and again by its UUID.
    auto known =
        std::ranges::find(gpus, access.devices, [](const Gpu& gpu) { return gpu.access.devices; });
    if (known == gpus.end()) known = gpus.insert(known, {.access = std::move(access)});
    known->names.insert(known->names.end(), {name, concat(kind, "=", name)});
  }
  return {};
} catch (const YAML::Exception& error) {
  return invalid_request(error.what());
}

}  // namespace

Result<std::vector<Gpu>> read_cdi_specs(const std::vector<std::string>& dirs) {
  std::vector<Gpu> gpus;
  // A later directory's word counts for more.
  for (auto dir = dirs.rbegin(); dir != dirs.rend(); ++dir) {
    Result<std::vector<std::string>> names = list_names(AT_FDCWD, *dir);
    if (failed_with(names, ENOENT)) continue;
    DSEC_TRY(names);
    std::ranges::sort(*names);
    for (const std::string& name : *names) {
      if (!name.ends_with(".json") && !name.ends_with(".yaml")) continue;
      const std::string path = concat(*dir, "/", name);
      DSEC_ASSIGN(const std::string text, read_file(AT_FDCWD, path));
      if (Result<> added = add_spec(text, gpus); !added)
        return with_context(std::move(added.error()), quote(path));
    }
  }
  return gpus;
}

}  // namespace dsec::gpu
