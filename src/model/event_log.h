#pragma once

#include "model/fields.h"

namespace dsec {

// Something that a sandbox tried, or that happened to it. docs/events.md lists the kinds.
struct SandboxEvent {
  int64_t number = 0;  // from 1, in order
  double time = 0;     // Unix seconds
  std::string kind;
  std::string subject;  // what it concerns, such as a host and port; the sandbox may have chosen it
  std::string detail;

  static void fields(auto& self, auto&& visit) {
    visit("number", self.number);
    visit("time", self.time);
    visit("kind", self.kind);
    visit("subject", self.subject);
    visit("detail", self.detail);
  }
};

struct EventLog {
  std::vector<SandboxEvent> items;
  std::map<std::string, int64_t> counts;  // by kind, with those that were not stored
  int64_t not_stored = 0;

  static void fields(auto& self, auto&& visit) {
    visit("items", self.items);
    visit("counts", self.counts);
    visit("not_stored", self.not_stored);
  }
};

}  // namespace dsec
