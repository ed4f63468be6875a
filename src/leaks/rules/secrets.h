#pragma once

#include <string>
#include <string_view>

namespace dsec::leaks {

// Settings without their secrets: passwords in URLs, tokens of well-known forms, and the lines in
// which git and npm keep logins. Text that has none comes back as it is.
std::string without_secrets(std::string_view text);

}  // namespace dsec::leaks
