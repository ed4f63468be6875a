#pragma once

#include <functional>
#include <map>
#include <string>

// Where AWS's tools keep their settings.
namespace dsec::layers::s3 {

// Names with their values. One that is missing reads as empty.
class Settings {
 public:
  Settings() = default;
  Settings(std::initializer_list<std::pair<const std::string, std::string>> values)
      : values_(values) {}

  void set(std::string_view name, std::string_view value) { values_[std::string(name)] = value; }
  std::string operator[](std::string_view name) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

// HOME, and the variables that start with AWS_.
Settings read_environment();

std::string first_set(std::initializer_list<std::string> choices);

std::string profile_name(const Settings& environment);
std::string credentials_path(const Settings& environment);
std::string config_path(const Settings& environment);

// The section [NAME] or [profile NAME] of either file. Its blocks `s3 =` and `s3api =` supply only
// the names that it lacks, and other blocks nothing. The block `s3 =` of the section that its
// `services` names is there too, as services.s3.NAME.
Settings parse_profile(std::string_view text, std::string_view name);

}  // namespace dsec::layers::s3
