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

bool is_blank_or_comment(std::string_view text) {
  return text.empty() || text.starts_with('#') || text.starts_with(';');
}

struct Assignment {
  std::string_view section;
  std::string block;  // the name that it is indented under, if any
  std::string name;
  std::string_view value;
};

// A name with no value opens a block, of the lines that are indented further than it.
std::vector<Assignment> assignments_in(std::string_view text) {
  std::vector<Assignment> assignments;
  std::string_view section;
  std::string block;
  size_t block_indent = 0;
  for (const std::string_view raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    const size_t equals = line.find('=');
    if (line.starts_with('[')) {
      section = trim(line.substr(1, line.find(']') - 1));
      block.clear();
    } else if (!is_blank_or_comment(line) && equals != std::string_view::npos) {
      const size_t indent = raw.find_first_not_of(" \t");
      if (indent <= block_indent) block.clear();
      const std::string name = lower_case(trim(line.substr(0, equals)));
      const std::string_view value = trim(line.substr(equals + 1));
      assignments.push_back({.section = section, .block = block, .name = name, .value = value});
      if (block.empty() && is_blank_or_comment(value)) {
        block = name;
        block_indent = indent;
      }
    }
  }
  return assignments;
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
  const std::vector<Assignment> assignments = assignments_in(text);
  const std::string long_title = concat("profile ", name);
  Settings settings;
  // Files written for a plugin of AWS's CLI have their endpoint only in one of these blocks.
  for (const std::string_view block : {"s3api", "s3", ""}) {
    for (const Assignment& each : assignments) {
      if ((each.section == name || each.section == long_title) && each.block == block)
        settings.set(each.name, each.value);
    }
  }
  const std::string services_title = concat("services ", settings["services"]);
  for (const Assignment& each : assignments) {
    if (each.section == services_title && each.block == "s3")
      settings.set(concat("services.s3.", each.name), each.value);
  }
  return settings;
}

}  // namespace dsec::layers::s3
