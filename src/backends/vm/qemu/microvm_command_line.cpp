// A paused machine loads only into the same devices, in the same order.

#include <thread>

#include "backends/vm/micro/layer_map.h"
#include "backends/vm/qemu/command_line.h"
#include "base/file.h"
#include "base/units.h"
#include "shim/failed_writes.h"

namespace dsec::backends {
namespace {

// An emulated machine reads the host's counter, and on a busy host cannot measure its rate.
int64_t measure_counter_khz() {
#if defined(__x86_64__)
  const auto read = [] {
    // The reading that was least likely to be interrupted.
    std::tuple<uint64_t, uint64_t, Clock::time_point> best = {UINT64_MAX, 0, {}};
    for (int tries = 0; tries < 8; ++tries) {
      const uint64_t before = __builtin_ia32_rdtsc();
      const Clock::time_point now = Clock::now();
      best = std::min(best, {__builtin_ia32_rdtsc() - before, before, now});
    }
    return best;
  };
  const auto [first_error, first_count, first_time] = read();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const auto [last_error, last_count, last_time] = read();
  return static_cast<int64_t>((last_count - first_count) * 1'000'000 /
                              std::chrono::nanoseconds(last_time - first_time).count());
#else
  return 0;
#endif
}

std::string kernel_arguments(const Shape& shape) {
  // A panic reboots at once, and QEMU takes that as its end.
  std::string arguments =
      "console=ttyS0 quiet panic=-1 oops=panic reboot=t swiotlb=noforce no_timer_check "
      "cryptomgr.notests i8042.noaux i8042.nokbd page_reporting.page_reporting_order=5";
  if (shape.accelerator == Accelerator::kvm) return arguments;
  static const int64_t counter_khz = measure_counter_khz();
  // Before QEMU 8.0, an interrupt just ahead of cmpxchg16b can leave an address in the flags. The
  // kernel runs one for each allocation, and then panics. Programs still see it, for x86-64-v2.
  arguments += " clearcpuid=cx16";
  // The emulator checks a page's rights in software, so there is no Meltdown to hide tables from,
  // and each switch between them would empty its TLB.
  arguments += " pti=off";
  return concat(arguments, " tsc=reliable tsc_early_khz=", counter_khz);
}

Result<> add_virtio_disk(CommandLine& line, const Fd& file, bool is_read_only) {
  DSEC_ASSIGN(const std::string node, line.add_file(file, is_read_only));
  // Nothing would run a machine again that an error had stopped.
  line.option("-device", "virtio-blk-pci,num-queues=1,werror=report,drive=", node);
  return {};
}

Result<> add_layer_devices(CommandLine& line, const Hardware& hardware) {
  if (hardware.shape.layer_device == LayerDevice::blk) {
    for (const LayerMap::Part& part : hardware.layers.parts)
      DSEC_TRY(add_virtio_disk(line, part.file, true));
    return {};
  }
  DSEC_ASSIGN(const int stand_in,
              line.add_stand_in("layers", hardware.layers.size, ",readonly=on"));
  for (const LayerMap::Part& part : hardware.layers.parts) {
    DSEC_ASSIGN(const int source, line.give(part.file));
    line.add_piece({stand_in, source, part.extent.start, 0, part.extent.size});
  }
  line.option("-device", "virtio-pmem-pci,memdev=layers");
  return {};
}

}  // namespace

Result<VmmLaunch> microvm_command_line(const Hardware& hardware, const Fd& shim) {
  const Shape& shape = hardware.shape;
  DSEC_ASSIGN(CommandLine line, CommandLine::begin(shape, shim, "smm=off,sata=off"));
  line.flag("-no-reboot");
  // It then counts as evicted.
  line.set_variable(shim::exit_on_failed_write);
  line.option("-device", "virtio-net-pci,netdev=net,romfile=");
  if (shape.reports_free_pages) line.option("-device", "virtio-balloon-pci,free-page-reporting=on");
  line.option("-m", shape.memory_mb,
              "M,maxmem=", shape.memory_mb + (hardware.layers.size >> 20) + 1024, "M");
  DSEC_TRY(line.add_memory(shape.memory_mb, hardware.memory));
  // A machine that is restored needs it too, for the firmware that comes with it.
  line.option("-kernel", "/vmlinux");
  if (hardware.initrd.is_open()) {
    DSEC_ASSIGN(const int initrd, line.give(hardware.initrd));
    line.option("-initrd", path_of(initrd));
    line.option("-append", kernel_arguments(shape));
  }
  DSEC_TRY(line.add_monitor("control", hardware.control_listener));
  DSEC_TRY(line.add_channels(hardware.link_listener));
  DSEC_TRY(add_virtio_disk(line, hardware.disk, false));
  DSEC_TRY(add_virtio_disk(line, hardware.docker_disk, false));
  DSEC_TRY(add_layer_devices(line, hardware));
  return std::move(line).finish();
}

}  // namespace dsec::backends
