#pragma once

#include "backends/fncall/step.h"
#include "backends/jail_parts.h"
#include "jail/overlay.h"

namespace dsec::backends {

// A slot's mounts, as the server makes them from outside. Every call blocks.
//
// Each call gets a new overlay of the layers on a new tmpfs, so no file is ever cleaned up.
class Stage {
 public:
  Stage(const JailParts& jail, Fd first_process)
      : jail_(jail), first_process_(std::move(first_process)) {}

  Result<> set_up(const SlotSetting& setting);

  // The starter's own root. It is sealed before any call is forked, since a call can still name the
  // files that the starter has mapped.
  Result<Fd> mount_starters_root();
  Result<> seal_starters_root();

  // In place of the last one. Fails if that call left anything in the slot's other namespaces.
  Result<Fd> mount_calls_root();

  Result<> show_memory_limit(uint64_t bytes) const;

 private:
  Result<Fd> mount_root(const std::string& dir) const;

  JailParts jail_;
  Fd first_process_;
  jail::LowerLayers layers_;
  std::string lower_dirs_;
  std::optional<std::string> first_traces_;
};

}  // namespace dsec::backends
