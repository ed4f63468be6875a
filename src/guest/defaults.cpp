#include "guest/defaults.h"

#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::guest {
namespace {

// A magic link could lead through one of the guest's own descriptors, out of the sandbox.
Result<Fd> open_inside(int dir, const std::string& path) {
  return open_resolved(dir, path, O_PATH | O_DIRECTORY, RESOLVE_NO_MAGICLINKS);
}

Failure unusable(std::string_view role, const Error& error, Cause cause) {
  const int number = error.system_errno;
  const std::string message = concat(role, " ", error.message);
  if (number == EIO || number == EMFILE || number == ENOMEM) return platform_fault(message);
  return caused_by(cause, number == ENOENT ? not_found(message) : invalid_request(message));
}

}  // namespace

Result<> Defaults::configure(wire::GuestConfig config) {
  config_ = std::move(config);
  DSEC_ASSIGN(account_, find_account(config_.user));
  const Result<Fd> workdir = open_or_make_workdir();
  if (!workdir) return unusable("workdir", workdir.error(), Cause::caller);
  return {};
}

Result<Account> Defaults::account(const std::optional<std::string>& user) const {
  return user ? find_account(*user) : account_;
}

Result<Fd> Defaults::open_workdir_if_present() const {
  Result<Fd> workdir = open_inside(AT_FDCWD, config_.workdir);
  if (!workdir) return unusable("workdir", workdir.error(), Cause::sandbox);
  return workdir;
}

Result<Fd> Defaults::open_or_make_workdir() const {
  Result<Fd> existing = open_inside(AT_FDCWD, config_.workdir);
  if (!failed_with(existing, ENOENT)) return existing;
  DSEC_ASSIGN(Fd dir, open_inside(AT_FDCWD, "/"));
  for (const std::string_view part : split(config_.workdir, '/')) {
    if (part.empty()) continue;
    const std::string name(part);
    if (mkdirat(dir.get(), name.c_str(), 0755) == 0) {
      DSEC_TRY(DSEC_SYS("chown", fchownat(dir.get(), name.c_str(), account_.uid, account_.gid,
                                          AT_SYMLINK_NOFOLLOW)));
    }
    DSEC_ASSIGN(dir, open_inside(dir.get(), name));
  }
  return dir;
}

Result<Fd> Defaults::open_directory(const std::optional<std::string>& cwd) const {
  Fd workdir;
  if (!cwd || !cwd->starts_with('/')) {
    Result<Fd> opened = open_or_make_workdir();
    if (!opened) return unusable("workdir", opened.error(), Cause::sandbox);
    workdir = std::move(*opened);
  }
  if (!cwd) return workdir;
  Result<Fd> chosen = open_inside(workdir.get(), *cwd);
  if (!chosen) return unusable("cwd", chosen.error(), Cause::caller);
  return chosen;
}

StringMap Defaults::environment(const Account& account, const StringMap& overrides) const {
  StringMap env = overrides;
  env.insert(config_.network_env.begin(), config_.network_env.end());
  env.insert(config_.env.begin(), config_.env.end());
  env.emplace("HOME", account.home);
  env.emplace("PATH", default_search_path);
  return env;
}

Defaults::Changes Defaults::changes_since(const StringMap& earlier) const {
  Changes changes;
  for (const auto& [name, value] : earlier) {
    if (config_.network_env.contains(name)) continue;
    changes[name] = config_.env.contains(name) ? std::optional(config_.env.at(name)) : std::nullopt;
  }
  for (const auto& [name, value] : config_.network_env) {
    if (!earlier.contains(name) || earlier.at(name) != value) changes[name] = value;
  }
  return changes;
}

}  // namespace dsec::guest
