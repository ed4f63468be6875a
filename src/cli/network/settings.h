#pragma once

#include "cli/config.h"

namespace dsec::cli {

// Fills in what [network] leaves to the host, and refuses bad settings.
Result<> settle_network(Config& config);

egress::Settings with_api_ports(egress::Settings settings, const std::vector<std::string>& urls);

// The value of the first of these variables that has one.
std::string first_variable(std::initializer_list<const char*> names);

}  // namespace dsec::cli
