#pragma once

#include "egress/policy/address.h"

namespace dsec::egress {

// The gateway's own names end with this: endpoints and indexes.
inline constexpr std::string_view own_suffix = ".dsec.internal";

// In lower case, and with no dot at the end. Nothing for text that is not a host's name, or that
// something could read as an address.
std::optional<std::string> plain_name(std::string_view text);

inline bool is_web_port(uint16_t port) { return port == 80 || port == 443; }

struct Domain {
  std::string name;            // with a leading dot, it stands for every name beneath
  std::optional<Ports> ports;  // unset: 80 and 443

  // [*.]NAME[:PORTS]
  static Result<Domain> parse(std::string_view text);
  // With no port: whether it matches at any.
  bool matches(std::string_view plain, std::optional<uint16_t> port) const;
};

Result<std::vector<Domain>> parse_domains(std::span<const std::string> texts);
bool any_matches(std::span<const Domain> domains, std::string_view plain,
                 std::optional<uint16_t> port = {});

enum class Registry : uint8_t { pypi, npm };

// The one spelling of a package's name, or nothing if it cannot be one.
std::optional<std::string> plain_package(Registry registry, std::string_view name);

// Unix seconds of 2024-05-01 or 2024-05-01T12:00[:00[.5]][Z|+02:00]. UTC unless it says otherwise.
std::optional<double> parse_time(std::string_view text);

}  // namespace dsec::egress
