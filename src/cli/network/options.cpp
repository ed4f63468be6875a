#include "cli/network/options.h"

#include "base/text.h"
#include "cli/syntax/syntax.h"

namespace dsec::cli {
namespace {

Result<std::pair<std::string, std::string>> split_service(const std::string& text,
                                                          std::string_view usage) {
  const size_t colon = text.find(':');
  if (colon == std::string::npos) return invalid_request(concat(usage, ", not ", quote(text)));
  return std::pair(text.substr(0, colon), text.substr(colon + 1));
}

}  // namespace

void network_options(const Syntax& command, NetworkOptions& options) {
  command.option("--allow", "SERVICE", &options.services,
                 "Allow pypi, npm, apt or another service or endpoint; repeatable");
  command.option("--allow-domain", "[*.]NAME[:PORTS]", &options.domains,
                 "Allow a name, at ports 80 and 443 unless it says; repeatable");
  command.option("--allow-cidr", "ADDRESS[/BITS][:PORTS]", &options.cidrs,
                 "Allow addresses; repeatable");
  command.flag("--allow-internet", &options.internet, "Allow every public name and address");
  command.option("--deny", "SERVICE", &options.denied_services,
                 "Deny its names, whatever else allows them; repeatable");
  command.option("--deny-package", "SERVICE:NAME", &options.denied_packages,
                 "Allow pypi or npm, but for this package; repeatable");
  command.option("--before", "SERVICE:DATE", &options.before,
                 "Allow pypi or npm, but hide later releases; repeatable");
}

Result<std::optional<NetworkRules>> parse_network(const NetworkOptions& options) {
  NetworkRules rules = {
      .domains = options.domains, .cidrs = options.cidrs, .internet = options.internet};
  for (const std::string& name : options.services) rules.services[name].allow = true;
  for (const std::string& name : options.denied_services) rules.services[name].allow = false;
  for (const std::string& text : options.denied_packages) {
    DSEC_ASSIGN(const auto parts, split_service(text, "--deny-package takes SERVICE:NAME"));
    rules.services[parts.first].deny_packages.push_back(parts.second);
  }
  for (const std::string& text : options.before) {
    DSEC_ASSIGN(const auto parts, split_service(text, "--before takes SERVICE:DATE"));
    rules.services[parts.first].before = parts.second;
  }
  if (rules.services.empty() && rules.domains.empty() && rules.cidrs.empty() && !rules.internet)
    return std::nullopt;
  return rules;
}

}  // namespace dsec::cli
