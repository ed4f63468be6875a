#pragma once

#include <string>
#include <vector>

// What the host's package managers are set to use.
namespace dsec::cli {

struct HostSetting {
  std::string value;   // empty if nothing sets it
  std::string source;  // a file or a variable
};

struct HostTools {
  HostSetting pip_index;
  HostSetting npm_registry;
  HostSetting proxy;
  HostSetting ca_file;
  std::vector<std::string> apt_sources;

  // Files are looked for beneath `root`.
  static HostTools read(const std::string& root);
};

}  // namespace dsec::cli
