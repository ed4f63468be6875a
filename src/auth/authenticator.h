#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "model/caller.h"

namespace dsec {

// Says who a credential belongs to. Safe to share between threads.
class Authenticator {
 public:
  // Reads admin.token in `state_dir`, and makes it, with mode 0600, if it is missing.
  static Result<Authenticator> open(const std::string& state_dir);

  // The time taken says nothing about the right token.
  Result<Caller> check_token(std::string_view token) const;

  // A token for a rollout worker. `Rollouts::check_worker` says whether it still holds.
  std::string sign_worker(std::string_view job, std::string_view sandbox) const;

  // A credential for one port of one sandbox. It holds for as long as the admin token does.
  std::string sign_port(std::string_view sandbox, int64_t port) const;
  Result<Caller> check_port(std::string_view sandbox, int64_t port,
                            std::string_view signature) const;

  // A credential for SandboxFusion's route alone, for clients that send no header.
  std::string sign_run_code() const;
  Result<Caller> check_run_code(std::string_view signature) const;

  // Whom a listener serves that the operator has left open.
  static Caller anyone();

 private:
  explicit Authenticator(std::string admin_token);

  std::string sign(std::string_view message) const;
  Result<Caller> check_worker_token(std::string_view token) const;

  std::string admin_token_;
};

}  // namespace dsec
