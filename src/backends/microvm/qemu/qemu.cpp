// QEMU's command line.

#include <sys/mman.h>

#include <thread>

#include "backends/microvm/qemu/monitor.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "shim/pieces.h"

// Placed by dsec_embed in CMakeLists.txt.
extern "C" const char dsec_shim_begin, dsec_shim_end;

namespace dsec::backends {
namespace {

// Each extent of the memory file is a mapping of its own.
constexpr int64_t least_unmapped_hole = 4 * MiB;

Result<Fd> sealed_file(const char* name, std::string_view bytes) {
  DSEC_ASSIGN(Fd file,
              DSEC_SYS_FD("memfd_create", memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)));
  DSEC_TRY(write_all(file.get(), bytes));
  constexpr int seals = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;
  DSEC_TRY(DSEC_SYS("seal", fcntl(file.get(), F_ADD_SEALS, seals)));
  return file;
}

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
  return concat(arguments, " tsc=reliable tsc_early_khz=", counter_khz);
}

class CommandLine {
 public:
  CommandLine(const Hardware& hardware, const Fd& shim) : hardware_(hardware), shim_(shim) {}

  Result<VmmLaunch> build() && {
    const Shape& shape = hardware_.shape;
    launch_.descriptors.emplace_back();  // the shim's table
    launch_.order = {
        .argv = {"/usr/bin/qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot"},
        .largest_file_bytes = std::max<int64_t>(shape.disk_mb, 64) << 20,
        .uses_kvm = shape.accelerator == Accelerator::kvm};
    DSEC_ASSIGN(const int shim, give(shim_));
    launch_.order.env = {"LD_PRELOAD=" + path_of(shim)};
    add_machine();
    DSEC_TRY(add_memory());
    DSEC_TRY(add_boot());
    DSEC_TRY(add_channels());
    DSEC_TRY(add_disk(hardware_.disk, false));
    DSEC_TRY(add_disk(hardware_.docker_disk, false));
    DSEC_TRY(add_layers());
    DSEC_ASSIGN(launch_.descriptors.front(),
                sealed_file("pieces", {reinterpret_cast<const char*>(pieces_.data()),
                                       pieces_.size() * sizeof(shim::Piece)}));
    launch_.order.descriptor_count = std::ssize(launch_.descriptors);
    return std::move(launch_);
  }

 private:
  void option(std::string name, const auto&... value) {
    launch_.order.argv.push_back(std::move(name));
    launch_.order.argv.push_back(concat(value...));
  }

  // Gives its number in QEMU.
  Result<int> give(const Fd& fd) {
    DSEC_ASSIGN(launch_.descriptors.emplace_back(),
                DSEC_SYS_FD("dup", fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)));
    return shim::table_descriptor + static_cast<int>(launch_.descriptors.size()) - 1;
  }

  // To QEMU it is shared, and so is left out of the saved state.
  Result<int> add_stand_in(std::string_view id, int64_t size, std::string_view more) {
    DSEC_ASSIGN(const Fd file, DSEC_SYS_FD("memfd_create", memfd_create("stand-in", MFD_CLOEXEC)));
    DSEC_TRY(DSEC_SYS("size a file", ftruncate(file.get(), size)));
    DSEC_ASSIGN(const int number, give(file));
    option("-object", "memory-backend-file,share=on,align=2M,id=", id, ",size=", size,
           ",mem-path=", path_of(number), more);
    pieces_.push_back({.stand_in = number});
    return number;
  }

  void add_machine() {
    const bool is_kvm = hardware_.shape.accelerator == Accelerator::kvm;
    option("-machine", "q35,memory-backend=ram,smm=off,sata=off,smbus=off,vmport=off");
    option("-accel", is_kvm ? "kvm" : "tcg,tb-size=128");
    // x86-64-v2. Programs would choose AVX if they saw it, and it is slow to emulate.
    option("-cpu", is_kvm ? "host" : "Nehalem");
    option("-smp", hardware_.shape.cpus);
    option("-display", "none");
    option("-L", "/firmware");
    option("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    option("-netdev", "user,id=net,ipv6=off,net=", wire::machine_network,
           ",host=", wire::machine_router);
    option("-device", "virtio-net-pci,netdev=net,romfile=");
    if (hardware_.shape.reports_free_pages)
      option("-device", "virtio-balloon-pci,free-page-reporting=on");
  }

  Result<> add_memory() {
    const int64_t memory_mb = hardware_.shape.memory_mb;
    option("-m", memory_mb, "M,maxmem=", memory_mb + (hardware_.layers.size >> 20) + 1024, "M");
    DSEC_ASSIGN(const int stand_in, add_stand_in("ram", memory_mb << 20, ""));
    if (!hardware_.memory.is_open()) return {};
    DSEC_ASSIGN(const int source, give(hardware_.memory));
    DSEC_ASSIGN(const auto extents, extents_of(hardware_.memory, least_unmapped_hole));
    for (const wire::Extent& extent : extents)
      pieces_.push_back({stand_in, source, extent.start, extent.start, extent.size});
    return {};
  }

  Result<> add_boot() {
    // A machine that is restored needs it too, for the firmware that comes with it.
    option("-kernel", "/vmlinux");
    if (!hardware_.initrd.is_open()) {
      option("-incoming", "defer");
      return {};
    }
    DSEC_ASSIGN(const int initrd, give(hardware_.initrd));
    option("-initrd", path_of(initrd));
    option("-append", kernel_arguments(hardware_.shape));
    return {};
  }

  Result<> add_channels() {
    DSEC_ASSIGN(const int control, give(hardware_.control_listener));
    DSEC_ASSIGN(const int link, give(hardware_.link_listener));
    option("-chardev", "stdio,id=console,signal=off");
    option("-serial", "chardev:console");
    option("-chardev", "socket,id=control,server=on,wait=off,fd=", control);
    option("-mon", "control,mode=control");
    option("-chardev", "socket,id=link,server=on,wait=off,fd=", link);
    option("-device", "virtio-serial-pci,max_ports=2");
    option("-device", "virtserialport,chardev=link,name=dsec");
    return {};
  }

  Result<> add_disk(const Fd& file, bool is_read_only) {
    DSEC_ASSIGN(const int number, give(file));
    option("-add-fd", "fd=", number, ",set=", number);
    // A flush would promise nothing: after a crash of the host the machine is gone.
    option("-blockdev", "file,locking=off,cache.no-flush=on,node-name=disk", number,
           ",filename=/dev/fdset/", number, is_read_only ? ",read-only=on" : "");
    // When the host's disk is full the guest gets an error, rather than standing still for ever.
    option("-device", "virtio-blk-pci,num-queues=1,werror=report,drive=disk", number);
    return {};
  }

  Result<> add_layers() {
    if (hardware_.shape.layer_device == LayerDevice::blk) {
      for (const LayerMap::Part& part : hardware_.layers.parts) DSEC_TRY(add_disk(part.file, true));
      return {};
    }
    DSEC_ASSIGN(const int stand_in, add_stand_in("layers", hardware_.layers.size, ",readonly=on"));
    for (const LayerMap::Part& part : hardware_.layers.parts) {
      DSEC_ASSIGN(const int source, give(part.file));
      pieces_.push_back({stand_in, source, part.extent.start, 0, part.extent.size});
    }
    option("-device", "virtio-pmem-pci,memdev=layers");
    return {};
  }

  const Hardware& hardware_;
  const Fd& shim_;
  VmmLaunch launch_;
  std::vector<shim::Piece> pieces_;
};

class Qemu final : public Vmm {
 public:
  explicit Qemu(Fd shim) : shim_(std::move(shim)) {}

  Result<VmmLaunch> launch_for(const Hardware& hardware) const override {
    return CommandLine(hardware, shim_).build();
  }

  Result<std::unique_ptr<VmmControl>> control(Fd socket, MayGoOn may_wait) const override {
    return open_monitor(std::move(socket), std::move(may_wait));
  }

  bool was_shut_down(int status, std::string_view errors) const override {
    return status == 0 && !errors.contains("terminating on signal");
  }

 private:
  Fd shim_;
};

}  // namespace

Result<std::unique_ptr<Vmm>> open_qemu() {
  DSEC_ASSIGN(Fd shim, sealed_file("dsec-shim.so", {&dsec_shim_begin, &dsec_shim_end}));
  return std::make_unique<Qemu>(std::move(shim));
}

}  // namespace dsec::backends
