#pragma once

#include "cli/config.h"
#include "cli/serve.h"

namespace dsec::cli {

enum class Role : uint8_t { api, node };
constexpr auto names_of(Role /*tag*/) { return std::to_array<std::string_view>({"api", "node"}); }

// The file's settings under the flags, checked, and with what depends on the host filled in. With
// no role it is for one machine.
Result<Config> settle_config(const ServeOptions& options, std::optional<Role> role);

// The part of that which concerns the way to etcd.
Result<> settle_etcd(Config& config, const std::vector<std::string>& urls);

size_t core_count();

}  // namespace dsec::cli
