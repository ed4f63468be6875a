#pragma once

#include "meta/etcd/gateway.h"

// etcd's messages about keys. It sends bytes in base64 and 64-bit numbers as text, and leaves out
// what is zero.
namespace dsec::meta::etcd {

int64_t number_in(const std::string& text);
std::string bytes_in(const std::string& base64);

struct Pair {
  std::string key;
  std::string value;
  std::string mod_revision;

  static void fields(auto& self, auto&& visit) {
    visit("key", self.key);
    visit("value", self.value);
    visit("mod_revision", self.mod_revision);
  }
};

struct ReplyHeader {
  std::string revision;

  static void fields(auto& self, auto&& visit) { visit("revision", self.revision); }
};

// As the inside of a JSON object.
std::string key_member(std::string_view key);
std::string prefix_members(std::string_view prefix);

Result<std::optional<Pair>> read_key(Gateway& gateway, std::string_view key);

// As they were at `revision`. If that is 0, it becomes the current one.
Result<std::vector<Pair>> read_prefix(Gateway& gateway, std::string_view prefix, int64_t& revision);

}  // namespace dsec::meta::etcd
