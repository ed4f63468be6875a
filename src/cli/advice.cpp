#include "cli/advice.h"

#include <cstdlib>

namespace dsec::cli {

std::string with_advice(const Error& error) {
  const std::string& message = error.message;
  auto is_set = [](const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0';
  };
  if (message.contains('`') || message.contains("DSEC_")) return message;  // it has its own
  if (error.code == ErrorCode::unauthenticated && is_set("DSEC_TOKEN"))
    return message + "; check DSEC_TOKEN, or get another from `dsec token new`";
  if (!message.starts_with("cannot reach the server")) return message;
  return message + (is_set("DSEC_URL") ? "; check DSEC_URL, and that its server is running"
                                       : "; if it has stopped, start it with `dsec serve`");
}

}  // namespace dsec::cli
