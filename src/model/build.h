#pragma once

#include "model/fields.h"
#include "model/network.h"

namespace dsec {

// Comes with a context: a tar, to which the server applies the .dockerignore in it.
struct BuildRequest {
  std::string name;
  std::string dockerfile = "Dockerfile";  // its path in the context
  StringMap build_args;
  std::optional<std::string> target;  // the stage to stop at
  bool no_cache = false;
  int64_t memory_limit_mb = 4096;  // these are for each step
  double cpu_cores_limit = 4;
  int64_t disk_limit_mb = 32768;
  double step_timeout = 3600;
  std::optional<NetworkRules> network;  // for RUN

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("dockerfile", self.dockerfile);
    visit("build_args", self.build_args);
    visit("target", self.target);
    visit("no_cache", self.no_cache);
    visit("memory_limit_mb", self.memory_limit_mb);
    visit("cpu_cores_limit", self.cpu_cores_limit);
    visit("disk_limit_mb", self.disk_limit_mb);
    visit("step_timeout", self.step_timeout);
    visit("network", self.network);
  }
};

// The start of a step, or more of its output.
struct BuildProgress {
  int64_t step = 0;  // from 1
  int64_t step_count = 0;
  int64_t line = 0;         // in the Dockerfile
  std::string instruction;  // set at the start only
  bool cached = false;
  std::string output;

  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("step_count", self.step_count);
    visit("line", self.line);
    visit("instruction", self.instruction);
    visit("cached", self.cached);
    visit("output", self.output);
  }
};

}  // namespace dsec
