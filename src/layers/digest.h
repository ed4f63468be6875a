#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

// A digest is "sha256:" and 64 lower-case hex digits.
namespace dsec::layers {

inline constexpr std::string_view digest_prefix = "sha256:";

bool is_digest(std::string_view text);
std::string digest_of(std::string_view bytes);
std::string hex_of(std::string_view digest);

class Hasher {
 public:
  Hasher();

  void add(std::string_view bytes);
  // Call once.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace dsec::layers
