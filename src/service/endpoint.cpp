#include <grp.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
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

Failure shut_out_of(const std::string& state_dir) {
  const std::string start = concat("you may not read the token in ", quote(state_dir), "; ");
  struct stat status = {};
  if (stat(state_dir.c_str(), &status) != 0 || status.st_gid == 0 ||
      (status.st_mode & S_IXGRP) == 0) {
    return permission_denied(start +
                             "use sudo, or set DSEC_URL and DSEC_TOKEN, or give the server a "
                             "client_group and join that");
  }
  group entry = {};
  group* found = nullptr;
  std::string room(MiB, '\0');
  getgrgid_r(status.st_gid, &entry, room.data(), room.size(), &found);
  const std::string name = found != nullptr ? entry.gr_name : concat(status.st_gid);
  return permission_denied(concat(start, "join the group ", name, " with `sudo usermod -aG ", name,
                                  " $USER` and log in again, or set DSEC_URL and DSEC_TOKEN"));
}

Result<Endpoint> find_server(const std::string& state_dir) {
  Endpoint endpoint = {.url = environment("DSEC_URL"), .token = environment("DSEC_TOKEN")};
  if (endpoint.url.ends_with('/')) endpoint.url.pop_back();
  if (!endpoint.url.empty() && !endpoint.token.empty()) return endpoint;

  const Result<std::string> local_url = read_line(state_dir + "/server.url");
  if (failed_with(local_url, EACCES) && endpoint.url.empty()) return shut_out_of(state_dir);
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
  if (failed_with(token, EACCES)) return shut_out_of(state_dir);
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
