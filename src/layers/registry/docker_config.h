#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "base/result.h"

// Docker's config.json. No error repeats any of its text.
namespace dsec::layers::registry {

struct Credentials {
  std::string user;
  std::string password;
  std::string identity_token;  // exchanged for a token, in place of the password
  std::string registry_token;  // sent as it is

  bool has_password() const { return !user.empty() || !password.empty(); }
  bool empty() const { return !has_password() && identity_token.empty() && registry_token.empty(); }
  std::string basic_header() const;
};

// What the file says about one repository.
struct Login {
  Credentials stored;
  std::string helper;  // NAME of docker-credential-NAME, to be asked first
  std::string server;  // what the helper knows the registry as
};

// `setting` is a file, its folder, or empty for where Docker looks.
std::string locate_docker_config(const std::string& setting);

// Empty if there is no such file.
Result<std::string> read_docker_config(const std::string& path);

Result<Login> find_login(std::string_view config, const std::string& registry,
                         std::string_view repository);

// May run a helper.
Result<Credentials> find_credentials(const std::string& path, const std::string& registry,
                                     std::string_view repository, const std::stop_token& stop);

}  // namespace dsec::layers::registry
