#pragma once

#include "api/docker/container.h"

namespace dsec::api::docker {

// What the body of a create asks for.
struct Order {
  SandboxSpec spec;
  Notes notes;
  StringMap extra_hosts;  // addresses by name
  Strings warnings;
};

// Refuses, by its name, an option that is neither honoured nor harmless to ignore.
Result<Order> read_order(Object body, const ImageInfo& image, const Settings& settings);

// For HostConfig.
Result<> read_host_options(Fields host, Order& order);

// From a ConsoleSize.
std::optional<TerminalSize> terminal_size_in(const Value& value);

// As "KILL", "SIGKILL" or "9".
Result<int64_t> signal_named(std::string_view name);

}  // namespace dsec::api::docker
