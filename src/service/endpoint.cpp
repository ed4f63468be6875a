#include <cstdlib>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "model/access.h"
#include "service/client.h"

namespace dsec {
namespace {

// Empty if it is not set.
std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

Result<std::string> read_line(const std::string& path) {
  DSEC_ASSIGN(const std::string text, read_file(AT_FDCWD, path));
  return std::string(trim(text));
}

Result<Endpoint> find_server(const std::string& state_dir) {
  Endpoint endpoint = {.url = environment("DSEC_URL"), .token = environment("DSEC_TOKEN")};
  if (endpoint.url.ends_with('/')) endpoint.url.pop_back();
  if (!endpoint.url.empty() && !endpoint.token.empty()) return endpoint;

  const Result<std::string> local_url = read_line(state_dir + "/server.url");
  if (endpoint.url.empty()) {
    if (failed_with(local_url, ENOENT)) {
      return platform_fault(concat("no server is running in ", quote(state_dir),
                                   "; start one with `dsec serve`, or set DSEC_URL"));
    }
    if (!local_url) return with_context(local_url.error(), "DSEC_URL is not set");
    endpoint.url = *local_url;
  }
  if (!endpoint.token.empty()) return endpoint;

  if (local_url != endpoint.url) {
    return unauthenticated(concat("set DSEC_TOKEN: ", quote(endpoint.url), " is not the server of ",
                                  quote(state_dir)));
  }
  const Result<std::string> token = read_line(state_dir + "/admin.token");
  if (!token) return unauthenticated("DSEC_TOKEN is not set: " + token.error().message);
  endpoint.token = *token;
  return endpoint;
}

}  // namespace

std::string default_state_dir() {
  const std::string chosen = environment("DSEC_STATE_DIR");
  return chosen.empty() ? "/var/lib/dsec" : chosen;
}

Result<Endpoint> find_endpoint(const std::string& state_dir) {
  DSEC_ASSIGN(Endpoint endpoint, find_server(state_dir));
  endpoint.ca_file = environment("DSEC_CA_FILE");
  if (const std::string project = environment("DSEC_PROJECT");
      !project.empty() && !endpoint.token.starts_with("worker.")) {
    DSEC_TRY(validate_project_name(project));
    endpoint.token += "@" + project;
  }
  return endpoint;
}

}  // namespace dsec
