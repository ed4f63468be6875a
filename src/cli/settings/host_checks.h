#pragma once

#include <string>

#include "base/result.h"

// Whether this host has what a setting names. Each only looks, and passes what a user other than
// root may not see.
namespace dsec::cli::settings {

Result<> check_directory_exists(const std::string& path);
Result<> check_file_exists(const std::string& path);
Result<> check_group_exists(const std::string& group_name);

}  // namespace dsec::cli::settings
