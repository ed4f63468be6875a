#pragma once

#include <linux/rtnetlink.h>

#include <functional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

// Requests about links, addresses and routes. Blocking.
namespace dsec::egress::netlink {

inline constexpr int create = NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL;

// For the network namespace that this thread is in.
Result<Fd> open_here();

// Runs `work` with this thread in that namespace. A socket stays in the one that it was made in.
Result<> visit(const Fd& network_namespace, const std::function<Result<>()>& work);

// A structure, and the attributes that follow it.
class Payload {
 public:
  Payload() = default;
  template <class Body>
  explicit Payload(const Body& body) {
    append(bytes_of(body));
  }

  Payload& with(uint16_t type, const auto& value) { return with_bytes(type, bytes_of(value)); }
  Payload& with_bytes(uint16_t type, std::string_view value);
  std::string_view bytes() const { return bytes_; }

 private:
  static std::string_view bytes_of(const auto& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
  void append(std::string_view bytes);

  std::string bytes_;
};

class Request {
 public:
  Request(int type, int flags, const auto& body) : type_(type), flags_(flags), payload_(body) {}

  Request& with(uint16_t type, const auto& value) {
    payload_.with(type, value);
    return *this;
  }

  // Gives the type of the route in the reply, if it has one.
  Result<int> send_on(const Fd& netlink, std::string_view what) const;

 private:
  int type_;
  int flags_;
  Payload payload_;
};

// Succeeds also if it failed with the errno `if_done`.
Result<> unless_done(const Result<int>& result, int if_done);

}  // namespace dsec::egress::netlink
