#include "auth/authenticator.h"

#include <algorithm>

#include "auth/management.h"
#include "auth/secrets.h"
#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec {
namespace {

constexpr size_t new_token_digits = 64;
constexpr size_t shortest_token = 16;

// A worker's token is this, its sandbox's id, its job's name in hex and a signature, with dots.
constexpr std::string_view worker_prefix = "worker.";
constexpr std::string_view door_prefix = "door.";
constexpr std::string_view not_a_token = "the token is not valid";

std::optional<std::string> from_hex(std::string_view digits) {
  std::string bytes;
  for (; digits.size() >= 2; digits.remove_prefix(2)) {
    const auto byte = parse_number<uint8_t>(digits.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

// It acts for its signer in one project, and manages nothing.
Caller delegate_of(Caller signer, std::string principal) {
  signer.principal = std::move(principal);
  signer.rights.reset(static_cast<size_t>(Right::manage));
  signer.home = signer.project;
  signer.is_operator = false;
  return signer;
}

// The port comes first and has no space, so no two pairs give one message.
std::string port_message(std::string_view sandbox, int64_t port) {
  return concat("port-v1 ", port, " ", sandbox);
}

}  // namespace

Authenticator::Authenticator(std::string admin_token, const Directory& directory)
    : admin_token_(std::move(admin_token)), directory_(&directory) {}

std::string new_admin_token() { return random_hex(new_token_digits); }

Result<std::string> read_admin_token(const std::string& path) {
  DSEC_ASSIGN(const std::string stored, read_file(AT_FDCWD, path));
  const std::string_view token = trim(stored);
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (token.size() < shortest_token || !std::ranges::all_of(token, is_visible)) {
    return invalid_request(concat(quote(path), " must hold at least ", shortest_token,
                                  " visible ASCII characters; remove it to get a new token"));
  }
  return std::string(token);
}

Result<Authenticator> Authenticator::open(const std::string& state_dir,
                                          const Directory& directory) {
  const std::string path = state_dir + "/admin.token";
  Result<std::string> token = read_admin_token(path);
  if (failed_with(token, ENOENT)) {
    token = new_admin_token();
    DSEC_TRY(replace_file(AT_FDCWD, path, *token, 0600));
  }
  DSEC_TRY(token);
  return Authenticator(std::move(*token), directory);
}

std::optional<std::string> Authenticator::identify(std::string_view secret) const {
  if (same_secret(secret, admin_token_)) return "";
  if (!secret.starts_with(token_start)) return std::nullopt;
  std::string id(split(secret, '.').at(1));
  const std::optional<TokenRecord> known = directory_->token(id);
  if (!known || !same_secret(hash_of_secret(secret), known->hash)) return std::nullopt;
  return id;
}

Result<Caller> Authenticator::check_token(std::string_view token) const {
  // First as it is, since an operator's own may have an '@'.
  if (const auto id = identify(token)) return directory_->caller_for(*id, std::nullopt);
  if (const size_t at = token.rfind('@'); at != std::string_view::npos) {
    if (const auto id = identify(token.substr(0, at)))
      return directory_->caller_for(*id, std::string(token.substr(at + 1)));
  }
  if (token.starts_with(token_start))
    return unauthenticated("the token is not valid, has expired or has been revoked");
  if (token.starts_with(door_prefix)) return check_for("a door", token.substr(door_prefix.size()));
  return check_worker_token(token);
}

bool Authenticator::is_token(std::string_view text) const {
  return identify(text) || identify(text.substr(0, text.rfind('@'))) || check_worker_token(text);
}

// The signature of anyone but the operator in the default project begins by saying whose it is:
// the project in hex and the token's id, each followed by '-'.
std::string Authenticator::sign(const Caller& signer, std::string_view message) const {
  if (signer.token.empty() && signer.project == default_project)
    return signature_of(message, admin_token_);
  const std::string whose = concat(to_hex(signer.project), "-", signer.token, "-");
  return whose + signature_of(concat("signer-v1 ", whose, " ", message), admin_token_);
}

Result<Caller> Authenticator::check_signed(std::string_view message, std::string_view signature,
                                           std::string_view complaint) const {
  Caller signer = {.project = default_project};
  if (const auto parts = split(signature, '-'); parts.size() == 3)
    signer = {.project = from_hex(parts[0]).value_or(""), .token = std::string(parts[1])};
  if (!same_secret(signature, sign(signer, message)))
    return unauthenticated(std::string(complaint));
  DSEC_ASSIGN(Caller now, directory_->caller_for(signer.token, signer.project));
  // The project's own members can come by it, so it has no more than they may.
  for (const ProjectInfo& project : directory_->projects_over(signer.project))
    now.rights &= rights_from(project.rights);
  DSEC_TRY(now.check(Right::run, "what it signed"));
  return now;
}

std::string Authenticator::sign_worker(const Caller& signer, std::string_view job,
                                       std::string_view sandbox) const {
  const std::string claims = concat(worker_prefix, sandbox, ".", to_hex(job));
  return concat(claims, ".", sign(signer, "worker-v1 " + claims));
}

Result<Caller> Authenticator::check_worker_token(std::string_view token) const {
  const std::vector<std::string_view> parts = split(token, '.');
  std::optional<std::string> job = parts.size() == 4 ? from_hex(parts[2]) : std::nullopt;
  if (!job) return unauthenticated(std::string(not_a_token));
  DSEC_ASSIGN(Caller signer, check_signed(concat("worker-v1 ", token.substr(0, token.rfind('.'))),
                                          parts[3], not_a_token));
  Caller worker = delegate_of(std::move(signer), std::string(parts[1]));
  worker.job = std::move(job);
  return worker;
}

std::string Authenticator::sign_port(const Caller& signer, std::string_view sandbox,
                                     int64_t port) const {
  return sign(signer, port_message(sandbox, port));
}

Result<Caller> Authenticator::check_port(std::string_view sandbox, int64_t port,
                                         std::string_view signature) const {
  DSEC_ASSIGN(Caller signer, check_signed(port_message(sandbox, port), signature,
                                          "the signature is not valid for this sandbox and port"));
  return delegate_of(std::move(signer), "anyone");
}

std::string Authenticator::sign_run_code(const Caller& signer) const {
  return sign(signer, "run-code-v1");
}

Result<Caller> Authenticator::check_run_code(std::string_view signature) const {
  DSEC_ASSIGN(Caller signer,
              check_signed("run-code-v1", signature, "the secret in the URL is not valid"));
  return delegate_of(std::move(signer), "anyone");
}

std::string Authenticator::sign_for(const Caller& signer, std::string_view purpose) const {
  return sign(signer, concat("purpose-v1 ", purpose));
}

Result<Caller> Authenticator::check_for(std::string_view purpose,
                                        std::string_view signature) const {
  DSEC_ASSIGN(Caller signer, check_signed(concat("purpose-v1 ", purpose), signature, not_a_token));
  std::string principal = signer.principal;
  return delegate_of(std::move(signer), std::move(principal));
}

std::string Authenticator::door_token(const Caller& caller) const {
  return concat(door_prefix, sign_for(caller, "a door"));
}

Caller Authenticator::anyone() {
  return delegate_of({.project = default_project, .rights = Rights().set()}, "anyone");
}

}  // namespace dsec
