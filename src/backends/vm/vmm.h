#pragma once

#include <memory>

#include "backends/vm/shape.h"
#include "backends/vm/sparse_files.h"
#include "jail/channel.h"

namespace dsec::backends {

struct LayerMap;

// What a microVM is put together from.
struct Hardware {
  const Shape& shape;
  const LayerMap& layers;
  Fd memory;  // a file to start from, which must not change; closed for a machine that boots
  Fd initrd;  // closed for one that is restored
  Fd disk;
  Fd docker_disk;
  Fd link_listener;
  Fd control_listener;
};

struct VmmLaunch {
  jail::VmmOrder order;
  std::vector<Fd> descriptors;  // which it gets from 3 on
};

// A connection to a VMM that runs. Every call blocks.
class VmmControl {
 public:
  virtual ~VmmControl() = default;

  virtual Result<> stop() = 0;
  virtual Result<> run() = 0;

  // All state but the memory and the disks. The machine stands still before and after.
  virtual Result<> save_devices(const Fd& file) = 0;
  virtual Result<> load_devices(const Fd& file) = 0;

  // Where the machine's memory is in the VMM's process.
  virtual Result<uint64_t> memory_address() = 0;
};

// All that depends on which program runs the machines. Its output is their console.
class Vmm {
 public:
  virtual ~Vmm() = default;

  virtual Result<VmmLaunch> launch_for(const Hardware& hardware) const = 0;
  // `may_wait` is asked while the VMM does not answer.
  virtual Result<std::unique_ptr<VmmControl>> control(Fd socket, MayGoOn may_wait) const = 0;

  // From its wait status and what it wrote to stderr: whether the machine turned itself off.
  virtual bool was_shut_down(int status, std::string_view errors) const = 0;
};

}  // namespace dsec::backends
