#pragma once

#include "api/e2b/call.h"
#include "api/e2b/network.h"

namespace dsec::api::e2b {

struct Lifecycle {
  std::string on_timeout;
  bool auto_resume = false;

  static void fields(auto& self, auto&& visit) {
    visit("onTimeout", self.on_timeout);
    visit("autoResume", self.auto_resume);
  }
};

// A sandbox in a list or by itself. It has no token, since whoever may only look can ask for it.
struct Description {
  std::string template_id;
  std::string sandbox_id;
  std::string client_id;
  std::string started_at;
  std::string end_at;
  int64_t cpu_count = 0;
  int64_t memory_mb = 0;
  int64_t disk_mb = 0;
  std::string state;
  std::string version = std::string(envd_version);
  std::string domain;
  StringMap metadata;
  NetworkOptions network;
  Lifecycle lifecycle;
  std::optional<std::string> never;  // a paused sandbox does not expire

  static void fields(auto& self, auto&& visit) {
    visit("templateID", self.template_id);
    visit("alias", self.template_id);
    visit("sandboxID", self.sandbox_id);
    visit("clientID", self.client_id);
    visit("startedAt", self.started_at);
    visit("endAt", self.end_at);
    visit("cpuCount", self.cpu_count);
    visit("memoryMB", self.memory_mb);
    visit("diskSizeMB", self.disk_mb);
    visit("state", self.state);
    visit("envdVersion", self.version);
    visit("domain", self.domain);
    visit("metadata", self.metadata);
    visit("allowInternetAccess", self.network.allow_internet_access);
    visit("network", self.network);
    visit("lifecycle", self.lifecycle);
    visit("pausedRetentionSeconds", self.never);
    visit("expiresAt", self.never);
  }
};

Description describe(const DoorCall& call, const SandboxInfo& info);
std::string template_of(const SandboxInfo& info);

}  // namespace dsec::api::e2b
