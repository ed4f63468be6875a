#pragma once

#include <array>
#include <cstdint>

// What the kernel's side of the gateway and its process agree on.
namespace dsec::egress {

// Inside a sandbox, 198.18.0.0/15 is the gateway's. It is set aside for benchmarks, and is routed
// nowhere.
inline constexpr uint32_t gateway_network = 0xC6120000;
inline constexpr int gateway_host_bits = 17;
inline constexpr uint32_t sandbox_address = gateway_network + 1;
inline constexpr uint32_t resolver_address = gateway_network + 2;
// 198.18.1.0/24 has the members of a group.
inline constexpr uint32_t group_network = gateway_network + 0x100;
// 198.19.0.0/16 stands for names.
inline constexpr uint32_t first_name_address = gateway_network + 0x10000;
inline constexpr uint32_t loopback_index = 1;
inline constexpr uint16_t dns_port = 53;

// Memory that a sandbox's program shares with the gateway. The program itself refuses what no rule
// could allow, since only it can make `connect` fail.
struct TrapPage {
  uint64_t passes_addresses;  // 0: refuse TCP to anything but names
  uint64_t refusal_count;
  std::array<uint64_t, 256> refusals;  // a ring of address << 32 | protocol << 16 | port
};

}  // namespace dsec::egress
