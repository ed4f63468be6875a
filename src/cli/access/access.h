#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace dsec::cli {

struct AccessListOptions {
  bool json = false;
};

struct AccessNameOptions {
  std::string name;
};

// A quota of -1 lifts it.
struct ProjectSetOptions {
  std::string name;
  std::optional<std::string> rights;
  std::optional<int64_t> sandboxes;
  std::optional<double> cpus;
  std::optional<std::string> memory;
  std::optional<double> creates_per_second;
  std::optional<std::string> pools;
};

struct PrincipalSetOptions {
  std::string name;
  std::optional<std::string> rights;
};

struct TokenNewOptions {
  std::string principal;
  std::optional<double> ttl;  // 0: as long as the caller's
  bool json = false;
};

Result<int> run_whoami(const AccessListOptions& options);
Result<int> run_project_set(const ProjectSetOptions& options);
Result<int> run_project_ls(const AccessListOptions& options);
Result<int> run_project_rm(const AccessNameOptions& options);
Result<int> run_principal_set(const PrincipalSetOptions& options);
Result<int> run_principal_ls(const AccessListOptions& options);
Result<int> run_principal_rm(const AccessNameOptions& options);
Result<int> run_token_new(const TokenNewOptions& options);
Result<int> run_token_ls(const AccessListOptions& options);
Result<int> run_token_revoke(const AccessNameOptions& options);
Result<int> run_audit_log(const AccessListOptions& options);

}  // namespace dsec::cli
