#include "leaks/sweeper/git/config.h"

#include "base/lower_case.h"
#include "base/text.h"
#include "leaks/rules/words.h"
#include "leaks/sweeper/git/encoding.h"

namespace dsec::leaks::git {
namespace {

constexpr std::string_view heads = "refs/heads/";

bool is_about(std::string_view section, const std::set<std::string>& refs) {
  Cursor cursor(section);
  if (cursor.until('"') != "[branch ") return false;
  if (refs.contains(concat(heads, cursor.until('"')))) return true;
  const std::string_view upstream = setting_in(section, "merge");
  return upstream.starts_with(heads) &&
         refs.contains(concat("refs/remotes/", setting_in(section, "remote"), "/",
                              upstream.substr(heads.size())));
}

}  // namespace

std::vector<std::string_view> settings_in(std::string_view config, std::string_view key) {
  std::vector<std::string_view> values;
  for (const std::string_view line : split(config, '\n')) {
    const size_t equals = line.find('=');
    if (equals != std::string_view::npos && lower_case(trim(line.substr(0, equals))) == key) {
      values.push_back(trim(line.substr(equals + 1)));
    }
  }
  return values;
}

std::string_view setting_in(std::string_view config, std::string_view key) {
  const std::vector<std::string_view> values = settings_in(config, key);
  return values.empty() ? "" : values.front();
}

size_t id_size_in(std::string_view config) {
  return setting_in(config, "objectformat") == "sha256" ? sha256_size : sha1_size;
}

std::string without_branches(std::string_view config, const std::set<std::string>& refs) {
  std::string kept;
  while (!config.empty()) {
    const std::string_view section =
        config.substr(0, std::min(config.find("\n["), config.size() - 1) + 1);
    config.remove_prefix(section.size());
    if (!is_about(section, refs)) kept += section;
  }
  return kept;
}

}  // namespace dsec::leaks::git
