#pragma once

#include <string>

namespace dsec::egress {

struct ClientHello {
  enum class State : uint8_t { partial, whole, malformed };

  State state = State::partial;
  std::string server_name;  // empty if it has none
};

// From the first bytes that a TLS client sends, however they are cut into records.
ClientHello read_client_hello(std::string_view bytes);

}  // namespace dsec::egress
