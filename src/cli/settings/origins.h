#pragma once

#include <map>
#include <string>

#include "base/result.h"

namespace dsec::cli::settings {

// The lines of a file at which settings were given, for the checks that come after reading it.
class Origins {
 public:
  explicit Origins(std::string file = "") : file_(std::move(file)) {}

  void note(const std::string& name, int64_t line) { lines_[name] = line; }
  // For a setting that an option has replaced.
  void forget(const std::string& name) { lines_.erase(name); }

  // As "'dsec.toml' line 3".
  std::string place(int64_t line) const;

  // `checked`, whose error gets the place of the first of these settings that the file has.
  Result<> blame(std::initializer_list<std::string> names, Result<> checked) const;

  // Likewise, for an error that does not name the setting. It gets that too.
  Result<> blame_by_name(const std::string& name, Result<> checked) const;

 private:
  std::string file_;
  std::map<std::string, int64_t> lines_;
};

}  // namespace dsec::cli::settings
