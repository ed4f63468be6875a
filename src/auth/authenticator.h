#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "model/caller.h"

namespace dsec {

class Directory;

std::string new_admin_token();
Result<std::string> read_admin_token(const std::string& path);

// Says who a credential belongs to. Safe to share between threads.
class Authenticator {
 public:
  // Reads admin.token in `state_dir`, and makes it, with mode 0600, if it is missing.
  static Result<Authenticator> open(const std::string& state_dir, const Directory& directory);

  Authenticator(std::string admin_token, const Directory& directory);
  const std::string& admin_token() const { return admin_token_; }

  // "TOKEN", or "TOKEN@PROJECT". The time taken says nothing about the right token.
  Result<Caller> check_token(std::string_view token) const;
  // Whether it has the secret of one, whatever has become of that token's rights.
  bool is_token(std::string_view text) const;

  // What these sign holds for as long as the signer's token and the admin token do, and never
  // allows more than the signer may do at that time.

  // A token for a rollout worker. `Rollouts::check_worker` says whether it still holds.
  std::string sign_worker(const Caller& signer, std::string_view job,
                          std::string_view sandbox) const;

  // A credential for one port of one sandbox.
  std::string sign_port(const Caller& signer, std::string_view sandbox, int64_t port) const;
  Result<Caller> check_port(std::string_view sandbox, int64_t port,
                            std::string_view signature) const;

  // A credential for SandboxFusion's route alone, for clients that send no header.
  std::string sign_run_code(const Caller& signer) const;
  Result<Caller> check_run_code(std::string_view signature) const;

  // A credential for whatever `purpose` says, which the one who checks it must hold it to. A worker
  // must not be given one, since it would not be kept to its job.
  std::string sign_for(const Caller& signer, std::string_view purpose) const;
  Result<Caller> check_for(std::string_view purpose, std::string_view signature) const;

  // The token with which a front door calls the native API for a caller who came with no token. It
  // must not leave the servers.
  std::string door_token(const Caller& caller) const;

  // Whom a listener serves that the operator has left open.
  static Caller anyone();

 private:
  // The id of the token with that secret, which is empty for the admin token.
  std::optional<std::string> identify(std::string_view secret) const;
  std::string sign(const Caller& signer, std::string_view message) const;
  Result<Caller> check_signed(std::string_view message, std::string_view signature,
                              std::string_view complaint) const;
  Result<Caller> check_worker_token(std::string_view token) const;

  std::string admin_token_;
  const Directory* directory_;
};

}  // namespace dsec
