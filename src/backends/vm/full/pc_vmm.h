#pragma once

#include "backends/vm/full/disk_chain.h"
#include "backends/vm/vmm.h"
#include "model/input.h"

// What a VMM must add to run full VMs.
namespace dsec::backends {

struct PcHardware {
  const Shape& shape;
  const DiskChain& chain;
  Fd memory;  // as a microVM's
  Fd disk;    // a qcow2 file over the chain
  Fd guest_files;
  Fd seed;  // for cloud-init; may be closed
  Fd console_input;
  Fd link_listener;
  // Each takes one connection at a time.
  Fd control_listener;
  Fd watch_listener;
  Fd screen_listener;
  Fd input_listener;
};

struct PcState {
  bool is_running = false;
  bool guest_port_is_open = false;
  bool has_disk_error = false;      // and stands still until `run` has it try again
  bool disk_has_met_limit = false;  // as this connection has heard
  bool has_crashed = false;         // the host's kernel cannot run it any further
};

struct ScreenSize {
  int64_t width = 0;
  int64_t height = 0;
};

struct DeviceEvent {
  enum class Kind : uint8_t { key, button, position };
  Kind kind = Kind::key;
  std::string_view name;  // a key's code, or "left", "middle", "right", "wheel-up" or "wheel-down"
  bool is_down = false;
  double x = 0;  // of the screen's width
  double y = 0;
};

// Every call blocks.
class PcControl {
 public:
  virtual ~PcControl() = default;

  virtual Result<PcState> state() = 0;
  // True if the state may have changed since it was last asked for. Waits for that, or until `wake`
  // is readable, for at most `milliseconds`.
  virtual Result<bool> await_news(int wake, int milliseconds) = 0;
  virtual Result<> run() = 0;

  // A PNG.
  virtual Result<std::string> screenshot() = 0;
  virtual Result<ScreenSize> screen_size() = 0;
  // Speaks VNC on it.
  virtual Result<> add_viewer(const Fd& socket) = 0;

  // False, with none sent, if the machine stands still.
  virtual Result<bool> send(std::span<const DeviceEvent> events) = 0;
  virtual Result<bool> has_unread_keys() = 0;
};

class PcVmm : public Vmm {
 public:
  virtual Result<VmmLaunch> launch_for_pc(const PcHardware& hardware) const = 0;
  virtual Result<std::unique_ptr<PcControl>> pc_control(Fd socket, MayGoOn may_wait) const = 0;
};

}  // namespace dsec::backends
