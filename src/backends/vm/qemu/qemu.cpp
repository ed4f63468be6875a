#include "backends/vm/qemu/qemu.h"

#include "backends/vm/qemu/command_line.h"
#include "backends/vm/qemu/monitor.h"

// Placed by dsec_embed in CMakeLists.txt.
extern "C" const char dsec_shim_begin, dsec_shim_end;

namespace dsec::backends {
namespace {

class Qemu final : public PcVmm {
 public:
  explicit Qemu(Fd shim) : shim_(std::move(shim)) {}

  Result<VmmLaunch> launch_for(const Hardware& hardware) const override {
    return microvm_command_line(hardware, shim_);
  }

  Result<VmmLaunch> launch_for_pc(const PcHardware& hardware) const override {
    return pc_command_line(hardware, shim_);
  }

  Result<std::unique_ptr<PcControl>> pc_control(Fd socket, MayGoOn may_wait) const override {
    return open_pc_monitor(std::move(socket), std::move(may_wait));
  }

  Result<std::unique_ptr<VmmControl>> control(Fd socket, MayGoOn may_wait) const override {
    return open_monitor(std::move(socket), std::move(may_wait));
  }

  bool was_shut_down(int status, std::string_view errors) const override {
    // QEMU 7.2 can crash in its last steps if a monitor is in use. The disks are whole by then.
    const size_t asked = errors.find("qemu_system_shutdown_request");
    if (asked != std::string_view::npos && errors.substr(asked).contains("vm_stop_flush_all ret 0"))
      return true;
    return status == 0 && !errors.contains("terminating on signal");
  }

 private:
  Fd shim_;
};

}  // namespace

Result<std::shared_ptr<const PcVmm>> open_qemu() {
  DSEC_ASSIGN(Fd shim, sealed_file("dsec-shim.so", {&dsec_shim_begin, &dsec_shim_end}));
  return std::make_shared<const Qemu>(std::move(shim));
}

}  // namespace dsec::backends
