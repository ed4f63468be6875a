#include "layers/store/s3/profile.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/lower_case.h"
#include "base/text.h"

namespace dsec::layers::s3 {
namespace {

// A service manager may set no HOME.
std::string home_of_user() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? entry.pw_dir : "";
}

std::string path_from(const Settings& environment, const char* variable, const char* usual) {
  std::string path = first_set({environment[variable], usual});
  if (!path.starts_with("~/")) return path;
  const std::string home = environment["HOME"];
  return (home.empty() ? home_of_user() : home) + path.substr(1);
}

}  // namespace

std::string Settings::operator[](std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? "" : found->second;
}

Settings read_environment() {
  Settings settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (text.starts_with("AWS_") || text.starts_with("HOME=")) {
      settings.set(text.substr(0, equals), trim(text.substr(equals + 1)));
    }
  }
  return settings;
}

std::string first_set(std::initializer_list<std::string> choices) {
  const auto* found = std::ranges::find_if_not(choices, &std::string::empty);
  return found == choices.end() ? "" : *found;
}

std::string profile_name(const Settings& environment) {
  return first_set({environment["AWS_PROFILE"], "default"});
}

std::string credentials_path(const Settings& environment) {
  return path_from(environment, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
}

std::string config_path(const Settings& environment) {
  return path_from(environment, "AWS_CONFIG_FILE", "~/.aws/config");
}

Settings parse_profile(std::string_view text, std::string_view name) {
  Settings settings;
  bool inside = false;
  for (const std::string_view raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    const size_t equals = line.find('=');
    if (line.starts_with('[')) {
      const std::string_view title = trim(line.substr(1, line.find(']') - 1));
      inside = title == name || title == concat("profile ", name);
    } else if (inside && equals != std::string_view::npos) {
      // A comment becomes a name that nobody asks for.
      settings.set(lower_case(trim(line.substr(0, equals))), trim(line.substr(equals + 1)));
    }
  }
  return settings;
}

}  // namespace dsec::layers::s3
