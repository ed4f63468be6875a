#include "leaks/findings.h"

#include "base/text.h"
#include "leaks/rules/secrets.h"
#include "leaks/rules/words.h"

namespace dsec::leaks {
namespace {

// Such as /repo, /home/user or /usr/src/app.
std::string_view area_of(std::string_view path) {
  std::string_view area;
  do {
    area = path.substr(0, path.find('/', area.size() + 1));
  } while (area != path && is_one_of(area, "/home /mnt /opt /srv /usr /usr/local /usr/src /var"));
  return area;
}

struct Area {
  std::string_view common_path;
  std::string_view example;
  size_t deleted = 0;
  size_t overwritten = 0;

  std::string detail() const {
    if (deleted + overwritten == 1) {
      return concat(deleted == 1 ? "deleted" : "overwritten", ", but still in a lower layer");
    }
    return concat(deleted, " deleted and ", overwritten,
                  " overwritten files are still in lower layers, such as ", quote(example));
  }
};

}  // namespace

std::vector<Leak> lower_layer_leaks(std::span<const ImageLayers::BuriedFile> files) {
  std::map<std::string_view, Area> areas;
  for (const ImageLayers::BuriedFile& file : files) {
    Area& area = areas.try_emplace(area_of(file.path), Area{file.path, file.path}).first->second;
    while (!is_within(file.path, area.common_path)) area.common_path = parent_of(area.common_path);
    ++(file.deleted ? area.deleted : area.overwritten);
  }
  std::vector<Leak> leaks;
  leaks.reserve(areas.size());
  for (const auto& [top, area] : areas) {
    leaks.push_back({LeakKind::lower_layer, {std::string(area.common_path)}, area.detail()});
  }
  return leaks;
}

std::vector<Leak> clean_variables(StringMap& env, const Scope& scope) {
  std::vector<Leak> leaks;
  for (auto& [name, value] : env) {
    std::string clean = without_secrets(value);
    if (clean == value || scope.keeps("$" + name)) continue;
    value = std::move(clean);
    leaks.push_back({LeakKind::credential, {"$" + name}, "a variable with a password or a token"});
  }
  return leaks;
}

}  // namespace dsec::leaks
