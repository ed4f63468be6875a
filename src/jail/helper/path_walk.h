#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// Resolves a path in a sandbox's tree as its processes would, one name at a time, so that no link
// leads out of the tree and the caller learns all that the result depends on.
namespace dsec::jail {

struct WalkedEntry {
  uint32_t mode = 0;  // 0 if there is no such file
  std::string link_target;
};

// Is given an absolute path, all of whose parents are directories or missing.
using LookUp = std::function<Result<WalkedEntry>(const std::string& path)>;

// No path in it has a link among its parents.
struct Walk {
  std::string end;
  uint32_t mode = 0;                     // of `end`
  std::vector<std::string> directories;  // that were passed, whether they exist or not
  std::vector<std::string> links;        // that were followed
  std::vector<std::string> missing;      // of `directories` and `end`, parents first
};

enum class LastLink : uint8_t { follow, keep };

// An invalid request unless it leads somewhere on the disk other than the root.
Result<Walk> walk_path(std::string_view path, LastLink last_link, const LookUp& look_up);

// Whether `path` is `top` or lies beneath it. Neither ends in a slash.
bool is_at_or_beneath(std::string_view path, std::string_view top);

// Of "/a" it is empty.
std::string_view parent_path(std::string_view path);

// What can be told with no tree: it is absolute and plainly written, and could be on the disk.
Result<> check_disk_path(std::string_view path);

}  // namespace dsec::jail
