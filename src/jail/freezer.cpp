#include "jail/freezer.h"

#include <algorithm>
#include <thread>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::jail {

Freezer::~Freezer() {
  if (!control_.is_open()) return;
  const Result<> thawed = write_all(control_.get(), "0");
  if (!thawed) log_error("could not thaw a sandbox: " + thawed.error().message);
}

Result<> Freezer::freeze(int dir, const std::string& path,
                         const std::function<Result<>()>& may_wait) {
  DSEC_ASSIGN(control_, open_at(dir, path + "/cgroup.freeze", O_RDWR));
  char was_frozen = '0';
  DSEC_TRY(DSEC_SYS("read cgroup.freeze", pread(control_.get(), &was_frozen, 1, 0)));
  DSEC_TRY(write_all(control_.get(), "1"));
  if (was_frozen == '1') leave_frozen();
  // The kernel's notice of the change can come 10 ms late.
  for (int pause_us = 50;; pause_us = std::min(2 * pause_us, 20'000)) {
    DSEC_ASSIGN(const std::string events, read_file(dir, path + "/cgroup.events"));
    if (find_counter(events, "frozen") == 1UL) return {};
    DSEC_TRY(may_wait());
    std::this_thread::sleep_for(std::chrono::microseconds(pause_us));
  }
}

Result<> Freezer::thaw(int dir, const std::string& path) {
  Result<> thawed = write_control(dir, path + "/cgroup.freeze", "0");
  // The second is for a cgroup that is removed at this moment.
  return failed_with(thawed, ENOENT) || failed_with(thawed, ENODEV) ? Result<>() : thawed;
}

}  // namespace dsec::jail
