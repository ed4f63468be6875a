#include "jail/read_ahead.h"

#include <set>

#include "base/file.h"
#include "base/text.h"

namespace dsec::jail {
namespace {

constexpr const char* settings_folder = "/sys/class/bdi";
constexpr std::string_view wide_kib = "1024";

// One for each such mount, for as long as it lasts.
std::set<std::string> erofs_settings() {
  std::set<std::string> found;
  const Result<std::vector<std::string>> names = list_names(AT_FDCWD, settings_folder);
  if (!names) return found;
  for (const std::string& name : *names) {
    if (name.starts_with("erofs-")) found.insert(name);
  }
  return found;
}

}  // namespace

Result<Fd> mount_with_wide_read_ahead(const std::function<Result<Fd>()>& mount) {
  const std::set<std::string> before = erofs_settings();
  Result<Fd> mounted = mount();
  if (!mounted) return mounted;
  // The kernel does not say which are a mount's own. If only one is new, it must be.
  std::set<std::string> fresh = erofs_settings();
  std::erase_if(fresh, [&](const std::string& name) { return before.contains(name); });
  if (fresh.size() == 1) {
    const std::string path = concat(settings_folder, "/", *fresh.begin(), "/read_ahead_kb");
    best_effort(write_file(AT_FDCWD, path, wide_kib));
  }
  return mounted;
}

}  // namespace dsec::jail
