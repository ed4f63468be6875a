#include "jail/swap_space.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/swap.h>

#include <thread>

#include "base/defer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "jail/subprocess.h"

namespace dsec::jail {
namespace {

constexpr std::string_view swap_file_name = "/swap";
constexpr std::string_view zram_record_name = "/zram";  // "NUMBER LABEL"

// Used before any disk, as it is faster.
constexpr int zram_flags = SWAP_FLAG_PREFER | (100 << SWAP_FLAG_PRIO_SHIFT);

constexpr off_t swap_label_offset = 1052;

Result<> format_swap(const std::string& path, const std::string& label) {
  DSEC_ASSIGN(const std::string mkswap, find_tool("mkswap", "util-linux"));
  return run_tool({mkswap, "--label", label, path}, {});
}

Result<> turn_swap_off(const std::string& path) {
  if (swapoff(path.c_str()) == 0 || errno == EINVAL || errno == ENOENT) return {};
  return system_failure(concat("turn off the swap in ", quote(path)), errno);
}

void note_kept_swap(std::string_view setting, uint64_t bytes, uint64_t wanted_bytes) {
  if (bytes != wanted_bytes)
    log_warning(concat(setting, " stays at ", bytes / MiB, " until `dsec down`"));
}

// A failed fallocate would first fill the disk, under the sandboxes that write to it.
Result<> check_room(int file, uint64_t bytes) {
  struct statvfs disk = {};
  DSEC_TRY(DSEC_SYS("measure its disk", fstatvfs(file, &disk)));
  const uint64_t free_bytes = disk.f_bavail * disk.f_frsize;
  if (bytes <= free_bytes) return {};
  return invalid_request(concat("its disk has only ", free_bytes / MiB, " MiB free"));
}

Result<> set_up_swap_file(const std::string& path, uint64_t bytes) {
  // The kernel refuses to remove one that is in use.
  if (struct stat old = {}; unlink(path.c_str()) != 0 && stat(path.c_str(), &old) == 0) {
    note_kept_swap("swap_file_mb", old.st_size, bytes);
    return {};
  }
  if (bytes == 0) return {};
  Defer undo([&] { unlink(path.c_str()); });
  {
    DSEC_ASSIGN(const Fd file, open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600));
    DSEC_TRY(check_room(file.get(), bytes));
    // Btrfs needs this, and others refuse it.
    if (int flags = 0; ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0) {
      flags |= FS_NOCOW_FL;
      ioctl(file.get(), FS_IOC_SETFLAGS, &flags);
    }
    DSEC_TRY(DSEC_SYS("allocate it", fallocate(file.get(), 0, 0, static_cast<off_t>(bytes))));
  }
  DSEC_TRY(format_swap(path, "dsec"));
  DSEC_TRY(DSEC_SYS("swap to it, which needs a local disk's file system", swapon(path.c_str(), 0)));
  undo.cancel();
  return {};
}

struct Zram {
  std::string number;

  std::string device() const { return "/dev/zram" + number; }
  std::string control(std::string_view name) const {
    return concat("/sys/block/zram", number, "/", name);
  }
};

// After a reboot the number may be another's, so only the label proves that it is ours.
std::optional<Zram> recorded_zram(const std::string& record_path) {
  const std::string record = read_file(AT_FDCWD, record_path).value_or("");
  const auto fields = split(trim(record), ' ');
  if (fields.size() != 2) return std::nullopt;
  Zram zram = {std::string(fields[0])};
  const Result<Fd> device = open_at(AT_FDCWD, zram.device(), O_RDONLY);
  std::string label(fields[1].size(), '\0');
  if (!device || pread(device->get(), label.data(), label.size(), swap_label_offset) < 0 ||
      label != fields[1]) {
    return std::nullopt;
  }
  return zram;
}

Result<> remove_zram(const Zram& zram) {
  DSEC_TRY(turn_swap_off(zram.device()));
  // udev opens a device for a moment whenever it changes.
  for (const Deadline give_up = after_seconds(5);;) {
    Result<> removed = write_control(AT_FDCWD, "/sys/class/zram-control/hot_remove", zram.number);
    if (!failed_with(removed, EBUSY) || Clock::now() > give_up) return removed;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

Result<> set_up_zram(const std::string& record_path, uint64_t bytes) {
  if (const std::optional<Zram> old = recorded_zram(record_path)) {
    DSEC_ASSIGN(const std::string size, read_file(AT_FDCWD, old->control("disksize")));
    note_kept_swap("zram_mb", parse_number<uint64_t>(trim(size)).value_or(0), bytes);
    // Its server may have died just before this step.
    if (swapon(old->device().c_str(), zram_flags) == 0 || errno == EBUSY) return {};
    return system_failure("swap to " + old->device(), errno);
  }
  if (bytes == 0) return {};
  const Result<Fd> adder = open_at(AT_FDCWD, "/sys/class/zram-control/hot_add", O_RDONLY);
  if (failed_with(adder, ENOENT)) return invalid_request("it is not loaded: run `modprobe zram`");
  if (!adder) return Failure(adder.error());
  DSEC_ASSIGN(const std::string number, read_all(adder->get(), KiB));
  const Zram zram = {std::string(trim(number))};
  Defer undo([&] { best_effort(remove_zram(zram)); });

  const std::string label = "dsec-" + random_hex(10);
  DSEC_TRY(replace_file(AT_FDCWD, record_path, concat(zram.number, " ", label, "\n"), 0600));
  // It saves more than the default, where the kernel has it.
  best_effort(write_control(AT_FDCWD, zram.control("comp_algorithm"), "zstd"));
  DSEC_TRY(write_control(AT_FDCWD, zram.control("disksize"), concat(bytes)));
  DSEC_TRY(format_swap(zram.device(), label));
  DSEC_TRY(DSEC_SYS("swap to it", swapon(zram.device().c_str(), zram_flags)));
  undo.cancel();
  return {};
}

}  // namespace

Result<> set_up_swap(const std::string& state_dir, SwapSizes sizes) {
  const std::string file = concat(state_dir, swap_file_name);
  if (const Result<> made = set_up_swap_file(file, sizes.file_bytes); !made)
    return with_context(made.error(), concat("swap_file_mb: cannot set up ", quote(file)));
  const Result<> made = set_up_zram(concat(state_dir, zram_record_name), sizes.zram_bytes);
  if (!made) return with_context(made.error(), "zram_mb: cannot set up zram");
  return {};
}

Result<> remove_swap(const std::string& state_dir) {
  const std::string record_path = concat(state_dir, zram_record_name);
  if (const std::optional<Zram> zram = recorded_zram(record_path)) DSEC_TRY(remove_zram(*zram));
  unlink(record_path.c_str());
  const std::string file = concat(state_dir, swap_file_name);
  if (access(file.c_str(), F_OK) != 0) return {};
  DSEC_TRY(turn_swap_off(file));
  unlink(file.c_str());
  return {};
}

}  // namespace dsec::jail
