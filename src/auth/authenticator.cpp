#include "auth/authenticator.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec {
namespace {

constexpr size_t new_token_digits = 64;
constexpr size_t shortest_token = 16;
constexpr size_t signature_bytes = 16;

// A worker's token is this, its sandbox's id, its job's name in hex and a signature, with dots.
constexpr std::string_view worker_prefix = "worker.";

std::optional<std::string> from_hex(std::string_view digits) {
  std::string bytes;
  for (; digits.size() >= 2; digits.remove_prefix(2)) {
    const auto byte = parse_number<uint8_t>(digits.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

Caller admin() { return {.principal = "admin", .project = "default"}; }

// Lengths are no secret.
bool same_secret(std::string_view given, std::string_view right) {
  return given.size() == right.size() &&
         CRYPTO_memcmp(given.data(), right.data(), right.size()) == 0;
}

}  // namespace

Authenticator::Authenticator(std::string admin_token) : admin_token_(std::move(admin_token)) {}

Result<Authenticator> Authenticator::open(const std::string& state_dir) {
  const std::string path = state_dir + "/admin.token";
  Result<std::string> stored = read_file(AT_FDCWD, path);
  if (failed_with(stored, ENOENT)) {
    stored = random_hex(new_token_digits);
    DSEC_TRY(replace_file(AT_FDCWD, path, *stored, 0600));
  }
  DSEC_TRY(stored);
  const std::string_view token = trim(*stored);
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (token.size() < shortest_token || !std::ranges::all_of(token, is_visible)) {
    return invalid_request(concat(quote(path), " must hold at least ", shortest_token,
                                  " visible ASCII characters; remove it to get a new token"));
  }
  return Authenticator(std::string(token));
}

Result<Caller> Authenticator::check_token(std::string_view token) const {
  return same_secret(token, admin_token_) ? admin() : check_worker_token(token);
}

std::string Authenticator::sign_worker(std::string_view job, std::string_view sandbox) const {
  const std::string claims = concat(worker_prefix, sandbox, ".", to_hex(job));
  return concat(claims, ".", sign("worker-v1 " + claims));
}

Result<Caller> Authenticator::check_worker_token(std::string_view token) const {
  const std::vector<std::string_view> parts = split(token, '.');
  std::optional<std::string> job = parts.size() == 4 ? from_hex(parts[2]) : std::nullopt;
  if (!job || !same_secret(token, sign_worker(*job, parts[1])))
    return unauthenticated("the token is not valid");
  return Caller{std::string(parts[1]), admin().project, std::move(job)};
}

std::string Authenticator::sign_port(std::string_view sandbox, int64_t port) const {
  // The port comes first and has no space, so no two pairs give one message.
  return sign(concat("port-v1 ", port, " ", sandbox));
}

std::string Authenticator::sign(std::string_view message) const {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (HMAC(EVP_sha256(), admin_token_.data(), static_cast<int>(admin_token_.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(), digest.data(),
           nullptr) == nullptr) {
    throw std::bad_alloc();  // its one way to fail, and zeros must never pass for a signature
  }
  return to_hex({reinterpret_cast<const char*>(digest.data()), signature_bytes});
}

std::string Authenticator::sign_run_code() const { return sign("run-code-v1"); }

Result<Caller> Authenticator::check_run_code(std::string_view signature) const {
  if (!same_secret(signature, sign_run_code()))
    return unauthenticated("the secret in the URL is not valid");
  return anyone();
}

Caller Authenticator::anyone() { return {.principal = "anyone", .project = admin().project}; }

Result<Caller> Authenticator::check_port(std::string_view sandbox, int64_t port,
                                         std::string_view signature) const {
  if (!same_secret(signature, sign_port(sandbox, port))) {
    return unauthenticated("the signature is not valid for this sandbox and port");
  }
  return admin();
}

}  // namespace dsec
