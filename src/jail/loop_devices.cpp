#include "jail/loop_devices.h"

#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <atomic>
#include <thread>
#include <vector>

#include "base/defer.h"
#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::jail {
namespace {

constexpr const char* control_path = "/dev/loop-control";

// A container's /dev has only the devices that there were when it started.
Result<Fd> open_by_own_node(int number) {
  DSEC_ASSIGN(const std::string text,
              read_file(AT_FDCWD, concat("/sys/block/loop", number, "/dev")));
  const std::vector<std::string_view> parts = split(trim(text), ':');
  const dev_t device = makedev(parse_number<unsigned>(parts.front()).value_or(0),
                               parse_number<unsigned>(parts.back()).value_or(0));
  const std::string path = "/dev/.dsec-" + random_hex(16);
  DSEC_TRY(DSEC_SYS("make a loop device's node", mknod(path.c_str(), S_IFBLK | 0600, device)));
  const Defer remove([&] { unlink(path.c_str()); });
  return open_at(AT_FDCWD, path, O_RDWR);
}

Result<Fd> open_loop_device(int number) {
  Result<Fd> device = open_at(AT_FDCWD, concat("/dev/loop", number), O_RDWR);
  if (failed_with(device, ENOENT)) return open_by_own_node(number);
  return device;
}

Result<Fd> configure(int number, const Fd& file) {
  DSEC_ASSIGN(Fd device, open_loop_device(number));
  loop_config config = {.fd = static_cast<uint32_t>(file.get()), .block_size = 4096};
  // Direct I/O keeps the pages from being cached twice.
  config.info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO;
  DSEC_TRY(DSEC_SYS("attach a loop device", ioctl(device.get(), LOOP_CONFIGURE, &config)));
  return device;
}

}  // namespace

Result<Fd> LoopDevices::attach(const Fd& file) {
  DSEC_ASSIGN(const Fd control, open_at(AT_FDCWD, control_path, O_RDWR));
  const std::lock_guard lock(mutex_);
  // The kernel does not reserve a free device, so another program may take or remove it first.
  for (int tries = 1000;; --tries) {
    DSEC_ASSIGN(const int number, find_free(control));
    Result<Fd> device = configure(number, file);
    const bool lost =
        failed_with(device, EBUSY) || failed_with(device, ENXIO) || failed_with(device, ENOENT);
    if (!lost || tries == 0) return device;
    std::this_thread::yield();
  }
}

Result<int> LoopDevices::find_free(const Fd& control) {
  if (!listed_) {
    DSEC_ASSIGN(const auto names, list_names(AT_FDCWD, "/sys/block"));
    known_.insert(names.begin(), names.end());
    listed_ = true;
  }
  // This adds a device when none is free.
  DSEC_ASSIGN(const int number,
              DSEC_SYS("find a loop device", ioctl(control.get(), LOOP_CTL_GET_FREE)));
  if (known_.insert(concat("loop", number)).second) {
    DSEC_ASSIGN(const Fd record,
                open_at(AT_FDCWD, record_path_, O_WRONLY | O_CREAT | O_APPEND, 0600));
    DSEC_TRY(write_all(record.get(), concat(number, "\n")));
  }
  return number;
}

Result<> LoopDevices::remove_added(const std::string& record_path) {
  const Result<std::string> record = read_file(AT_FDCWD, record_path);
  if (failed_with(record, ENOENT)) return {};
  DSEC_TRY(record);
  DSEC_ASSIGN(const Fd control, open_at(AT_FDCWD, control_path, O_RDWR));
  const std::vector<std::string_view> lines = split(*record, '\n');

  // A removal mostly waits, so many run at once.
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(std::min<size_t>(lines.size(), 128));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t index = next++; index < lines.size(); index = next++) {
        if (const auto number = parse_number<int>(lines[index]))
          ioctl(control.get(), LOOP_CTL_REMOVE, *number);
      }
    });
  }
  threads.clear();
  unlink(record_path.c_str());
  return {};
}

}  // namespace dsec::jail
