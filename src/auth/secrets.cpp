#include "auth/secrets.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>
#include <new>

#include "base/text.h"

namespace dsec {
namespace {

constexpr size_t signature_digits = 32;

std::string hmac_in_hex(std::string_view message, std::string_view key) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(), digest.data(),
           nullptr) == nullptr) {
    throw std::bad_alloc();  // its one way to fail, and zeros must never pass for a signature
  }
  return to_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace

bool same_secret(std::string_view given, std::string_view right) {
  return given.size() == right.size() &&
         CRYPTO_memcmp(given.data(), right.data(), right.size()) == 0;
}

std::string hash_of_secret(std::string_view secret) { return hmac_in_hex(secret, "dsec-token-v1"); }

std::string signature_of(std::string_view message, std::string_view key) {
  return hmac_in_hex(message, key).substr(0, signature_digits);
}

}  // namespace dsec
