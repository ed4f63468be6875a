#include "layers/entry_path.h"

#include <climits>

#include "base/text.h"

namespace dsec::layers {

Result<std::vector<std::string_view>> split_entry_path(std::string_view path) {
  if (path.size() > PATH_MAX) return invalid_request("the path is over 4096 bytes long");
  std::vector<std::string_view> names;
  for (const std::string_view name : split(path, '/')) {
    if (name == "..") {
      if (names.empty()) return invalid_request("the path climbs out of the archive's root");
      names.pop_back();
    } else if (!name.empty() && name != ".") {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace dsec::layers
