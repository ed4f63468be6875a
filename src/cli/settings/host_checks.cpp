#include "cli/settings/host_checks.h"

#include <grp.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"

namespace dsec::cli::settings {
namespace {

Result<> check_exists(const std::string& path, bool wants_directory) {
  struct stat status = {};
  const bool is_there = stat(path.c_str(), &status) == 0;
  if (is_there ? S_ISDIR(status.st_mode) == wants_directory : errno == EACCES) return {};
  return invalid_request(
      concat("there is no ", wants_directory ? "directory " : "file ", quote(path)));
}

}  // namespace

Result<> check_directory_exists(const std::string& path) { return check_exists(path, true); }

Result<> check_file_exists(const std::string& path) { return check_exists(path, false); }

Result<> check_group_exists(const std::string& group_name) {
  if (group_name.empty() || parse_number<gid_t>(group_name)) return {};
  group entry = {};
  group* found = nullptr;
  std::string room(MiB, '\0');
  getgrnam_r(group_name.c_str(), &entry, room.data(), room.size(), &found);
  if (found != nullptr) return {};
  return invalid_request(
      concat("there is no group ", quote(group_name), "; make it with `groupadd --system`"));
}

}  // namespace dsec::cli::settings
