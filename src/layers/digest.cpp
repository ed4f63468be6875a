#include "layers/digest.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <stdexcept>

#include "base/text.h"

namespace dsec::layers {
namespace {

// These calls fail only when memory runs out or OpenSSL has no provider.
void expect_success(int status) {
  if (status != 1) throw std::runtime_error("OpenSSL cannot compute SHA-256");
}

}  // namespace

bool is_digest(std::string_view text) {
  if (!text.starts_with(digest_prefix)) return false;
  text.remove_prefix(digest_prefix.size());
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string digest_of(std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes);
  return hasher.finish();
}

std::string hex_of(std::string_view digest) {
  return std::string(digest.substr(digest_prefix.size()));
}

Hasher::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  expect_success(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0);
}

void Hasher::add(std::string_view bytes) {
  expect_success(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
}

std::string Hasher::finish() {
  std::string sum(SHA256_DIGEST_LENGTH, '\0');
  expect_success(
      EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(sum.data()), nullptr));
  return concat(digest_prefix, to_hex(sum));
}

}  // namespace dsec::layers
