#pragma once

#include "model/caller.h"
#include "model/fields.h"

namespace dsec {

// For a project and all within it together. What is unset is bounded only by the projects around
// it.
struct Quota {
  std::optional<int64_t> sandboxes;
  std::optional<double> cpu_cores;   // the sum of the sandboxes' limits
  std::optional<int64_t> memory_mb;  // likewise
  std::optional<double> creates_per_second;

  static void fields(auto& self, auto&& visit) {
    visit("sandboxes", self.sandboxes);
    visit("cpu_cores", self.cpu_cores);
    visit("memory_mb", self.memory_mb);
    visit("creates_per_second", self.creates_per_second);
  }
};

struct ProjectUsage {
  int64_t sandboxes = 0;
  double cpu_cores = 0;
  int64_t memory_mb = 0;

  static void fields(auto& self, auto&& visit) {
    visit("sandboxes", self.sandboxes);
    visit("cpu_cores", self.cpu_cores);
    visit("memory_mb", self.memory_mb);
  }
};

// By project.
using Usages = std::map<std::string, ProjectUsage>;

struct ProjectInfo {
  std::string name;
  std::vector<Right> rights;  // the most that its principals, and those within it, have
  Quota quota;
  ProjectUsage usage;              // with the projects within it
  std::vector<std::string> pools;  // of nodes, where it runs; empty: those of the project around it

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("rights", self.rights);
    visit("quota", self.quota);
    visit("usage", self.usage);
    visit("pools", self.pools);
  }
};

// What is unset stays as it is.
struct ProjectRequest {
  std::optional<std::vector<Right>> rights;  // a new one gets the caller's
  std::optional<Quota> quota;
  std::optional<std::vector<std::string>> pools;  // the operator's to set

  static void fields(auto& self, auto&& visit) {
    visit("rights", self.rights);
    visit("quota", self.quota);
    visit("pools", self.pools);
  }
};

struct PrincipalInfo {
  std::string name;  // "PROJECT:NAME"
  std::vector<Right> rights;

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("rights", self.rights);
  }
};

struct PrincipalRequest {
  std::optional<std::vector<Right>> rights;  // unset: as they are, or for a new one `run`

  static void fields(auto& self, auto&& visit) { visit("rights", self.rights); }
};

struct TokenInfo {
  std::string id;
  std::string principal;
  std::optional<std::string> issued_by;  // a token's id; unset for the admin token
  double created_at = 0;
  std::optional<double> expires_at;
  std::optional<std::string> secret;  // only as it is issued

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("principal", self.principal);
    visit("issued_by", self.issued_by);
    visit("created_at", self.created_at);
    visit("expires_at", self.expires_at);
    visit("secret", self.secret);
  }
};

struct TokenRequest {
  std::string principal;
  std::optional<double> ttl = 30 * 86400;  // null, or longer than the caller's: as long as that

  static void fields(auto& self, auto&& visit) {
    visit("principal", self.principal);
    visit("ttl", self.ttl);
  }
};

struct Identity {
  std::string principal;
  std::string project;
  std::vector<Right> rights;
  std::optional<std::string> token;
  std::optional<double> expires_at;

  static void fields(auto& self, auto&& visit) {
    visit("principal", self.principal);
    visit("project", self.project);
    visit("rights", self.rights);
    visit("token", self.token);
    visit("expires_at", self.expires_at);
  }
};

struct AuditEntry {
  int64_t number = 0;
  double at = 0;
  std::string principal;
  std::optional<std::string> token;
  std::string action;
  std::string project;  // those who manage this can read the entry
  std::string subject;
  std::string detail;  // what it became, as JSON
  std::optional<std::string> refusal;

  static void fields(auto& self, auto&& visit) {
    visit("number", self.number);
    visit("at", self.at);
    visit("principal", self.principal);
    visit("token", self.token);
    visit("action", self.action);
    visit("project", self.project);
    visit("subject", self.subject);
    visit("detail", self.detail);
    visit("refusal", self.refusal);
  }
};

struct AuditPage {
  std::vector<AuditEntry> items;
  int64_t next = 0;  // to pass as `after`
  bool more = false;

  static void fields(auto& self, auto&& visit) {
    visit("items", self.items);
    visit("next", self.next);
    visit("more", self.more);
  }
};

Rights rights_from(const std::vector<Right>& list);
std::vector<Right> list_of(Rights rights);

Result<> validate_project_name(std::string_view name);
// Gives its project.
Result<std::string> project_of_principal(std::string_view name);
Result<> validate(const Quota& quota);

}  // namespace dsec
