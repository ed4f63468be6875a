#pragma once

#include <string>

#include "base/result.h"

// What the strings of some settings must be. None looks at the host, and none repeats a text that
// may hold a password.
namespace dsec::cli::settings {

Result<> check_not_empty(const std::string& text);
Result<> check_short_name(const std::string& text);
Result<> check_project(const std::string& text);
Result<> check_store(const std::string& text);
Result<> check_registry_host(const std::string& text);

Result<> check_address(const std::string& text);
Result<> check_address_or_none(const std::string& text);
Result<> check_etcd_url(const std::string& text);
Result<> check_ip(const std::string& text);

Result<> check_ip_range(const std::string& text);
Result<> check_ip_and_port(const std::string& text);
Result<> check_resolver(const std::string& text);
Result<> check_domain(const std::string& text);
Result<> check_web_url(const std::string& text);
Result<> check_web_url_or_none(const std::string& text);
Result<> check_proxy(const std::string& text);
Result<> check_date(const std::string& text);

Result<> check_mirror(const std::string& from, const std::string& to);
Result<> check_variable(const std::string& name, const std::string& value);
Result<> check_node_label(const std::string& name, const std::string& value);

}  // namespace dsec::cli::settings
