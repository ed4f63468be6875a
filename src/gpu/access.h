#pragma once

#include <sys/types.h>

#include <set>

#include "base/fd.h"
#include "base/result.h"
#include "model/fields.h"

namespace dsec::jail {
class Keeper;
}

namespace dsec::gpu {

// What a sandbox needs to use some GPUs.
struct Access {
  std::map<std::string, dev_t> devices;  // character devices, by their paths beneath /dev
  std::set<std::string> driver_files;    // the host's paths of libraries and programs
  StringMap env;

  bool is_empty() const { return devices.empty(); }
  void add(const Access& more);

  // Adds `env`, and puts the driver on the search paths.
  void apply_to(StringMap& environment) const;
};

// Blocking. Makes it so in the mount namespace of a process that has run nothing untrusted yet. It
// all goes beneath /dev, so no snapshot of the sandbox holds a part of the host's driver.
Result<> inject(const Access& access, const jail::Keeper& keeper, const Fd& pidfd);

}  // namespace dsec::gpu
