#include "api/e2b/network.h"

#include <algorithm>

#include "base/text.h"

namespace dsec::api::e2b {
namespace {

constexpr const char* all_traffic = "0.0.0.0/0";

}  // namespace

Result<NetworkRules> rules_for(const NetworkOptions& options, const NetworkRules& usual) {
  if (!options.expose_localhost_ports)
    return invalid_request("DSec does not support exposeLocalhostPorts = false");
  const bool denies_all =
      !options.allow_internet_access || std::ranges::count(options.deny_out, all_traffic) > 0;
  if (!denies_all && !options.deny_out.empty()) {
    return invalid_request(concat("DSec does not support denyOut of single addresses, such as ",
                                  quote(options.deny_out.front()), ": deny ", all_traffic,
                                  " and list what is wanted in allowOut"));
  }
  NetworkRules rules = usual;
  if (denies_all) {
    rules = {.services = usual.services};
    // What the operator denies or filters stays so, whatever the client lists.
    std::erase_if(rules.services, [](const auto& named) {
      const ServiceRule& rule = named.second;
      return rule.allow && rule.deny_packages.empty() && !rule.before;
    });
    for (auto& [name, rule] : rules.services) rule = {.allow = false};
  }
  for (const std::string& entry : options.allow_out) {
    if (entry == all_traffic) {
      rules.internet = true;
    } else {
      const bool is_address = entry.find_first_not_of("0123456789./:-") == entry.npos;
      (is_address ? rules.cidrs : rules.domains).push_back(entry);
    }
  }
  return rules;
}

NetworkOptions options_of(const NetworkRules& rules) {
  NetworkOptions options = {.allow_out = rules.domains, .allow_internet_access = rules.internet};
  options.allow_out.insert(options.allow_out.end(), rules.cidrs.begin(), rules.cidrs.end());
  if (!rules.internet) options.deny_out = {all_traffic};
  return options;
}

}  // namespace dsec::api::e2b
