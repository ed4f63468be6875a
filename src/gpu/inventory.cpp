#include "gpu/inventory.h"

#include <sys/stat.h>

#include "base/syscall.h"
#include "base/text.h"

namespace dsec::gpu {

Result<dev_t> device_number(const std::string& path) {
  struct stat status{};
  DSEC_TRY(DSEC_SYS(concat("find the device ", quote(path)), stat(path.c_str(), &status)));
  if (!S_ISCHR(status.st_mode))
    return invalid_request(concat(quote(path), " is not a character device"));
  return status.st_rdev;
}

Result<std::vector<Gpu>> find_gpus(const Settings& settings) {
  DSEC_ASSIGN(std::vector<Gpu> described, read_cdi_specs(settings.cdi_dirs));
  if (!described.empty()) return described;
  return find_nvidia_gpus(settings.driver_root);
}

}  // namespace dsec::gpu
