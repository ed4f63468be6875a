#pragma once

#include <string_view>

// The server's log, on standard error. Pass users' text through quote().
namespace dsec {

void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

}  // namespace dsec
