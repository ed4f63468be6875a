#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "guest/accounts.h"
#include "wire/messages.h"

namespace dsec::guest {

// The sandbox's user, directory and environment, and a call's own choices laid over them.
class Defaults {
 public:
  Result<> configure(wire::GuestConfig config);

  // The sandbox's user is looked up once, so that a damaged /etc/passwd does not stop commands.
  Result<Account> account(const std::optional<std::string>& user) const;

  // A workdir that was deleted is made again, or the sandbox could never run another command.
  Result<Fd> open_directory(const std::optional<std::string>& cwd) const;
  Result<Fd> open_workdir_if_present() const;

  StringMap environment(const Account& account, const StringMap& overrides) const;

  const StringMap& network_env() const { return config_.network_env; }
  void set_network_env(StringMap env) { config_.network_env = std::move(env); }
  // What a shell that has the `earlier` network variables must set, or with no value, unset.
  using Changes = std::map<std::string, std::optional<std::string>>;
  Changes changes_since(const StringMap& earlier) const;

 private:
  Result<Fd> open_or_make_workdir() const;

  wire::GuestConfig config_;
  Account account_;
};

}  // namespace dsec::guest
