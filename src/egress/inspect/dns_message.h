#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace dsec::egress {

struct DnsQuery {
  enum class Verdict : uint8_t { found = 0, failed = 2, no_such_name = 3 };
  static constexpr uint16_t type_a = 1;

  std::string name;  // as it was sent, with dots between the labels
  uint16_t type = 0;
  std::string echo;  // its header and question

  // Nothing for anything but one plain question.
  static std::optional<DnsQuery> parse(std::string_view packet);

  // A found name has only its A record.
  std::string answer(Verdict verdict, uint32_t address = 0) const;
};

// An IPv4 packet, but for what the kernel fills in. The numbers are in the host's order.
std::string udp_packet(uint32_t from, uint16_t from_port, uint32_t to, uint16_t to_port,
                       std::string_view payload);

}  // namespace dsec::egress
