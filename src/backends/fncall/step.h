#pragma once

#include <functional>

#include "backends/snapshot_job.h"
#include "gpu/access.h"
#include "model/fncall.h"

namespace dsec::backends {

// A Python that has made its imports, and forks for each call.
struct WarmPython {
  std::vector<std::string> argv;  // with `script` among them
  std::string script;             // a name in the working directory
  std::vector<std::string> imports;
  StringMap env;

  static void fields(auto& self, auto&& visit) {
    visit("argv", self.argv);
    visit("script", self.script);
    visit("imports", self.imports);
    visit("env", self.env);
  }
};

// What a slot is made for. Steps of equal settings take turns in the same slots.
struct SlotSetting {
  std::string identity;  // stands for `layers` and `gpus`, and for whose they are
  RootLayers layers;
  gpu::Access gpus;
  int64_t cpu_count = 1;
  int64_t stack_bytes = 8 * MiB;
  std::optional<WarmPython> warm;

  static void fields(auto& self, auto&& visit) {
    visit("identity", self.identity);
    visit("cpu_count", self.cpu_count);
    visit("stack_bytes", self.stack_bytes);
    visit("warm", self.warm);
  }
};

struct SlotLimits {
  size_t concurrent = 1;    // the most steps that will run at once
  double idle_seconds = 0;  // for which a slot is kept after its last
  uint64_t idle_bytes = 0;  // of the slots that are kept, together
};

struct StepFile {
  std::string_view path;
  std::string_view content;
  bool is_executable = false;
};

struct StepLimits {
  double wall_seconds = 0;
  std::optional<double> cpu_seconds;
  double cpu_cores = 1;
  int64_t memory_mb = 0;
  int64_t pids = 0;
  size_t output_bytes = 0;
  bool ends_at_output_limit = false;  // of stdout; it is then killed
};

// One program, run once in a root of its own. What it views must outlast the run.
struct Step {
  SlotSetting setting;
  std::vector<std::string> argv;
  StringMap env;
  std::vector<StepFile> files;  // a later one replaces an earlier
  std::string_view input;
  StepLimits limits;
  std::span<const std::string> fetch;
  bool keeps_new_files = false;  // those that it adds to its working directory, if it succeeds
  std::function<Result<>()> may_go_on;
  // Whether a slot that mounted its layers at that Unix time can still read them.
  std::function<bool(double mounted_at)> can_read;
};

struct StepOutput {
  std::string path;
  std::string content;
  bool is_executable = false;
};

struct StepResult {
  RunResult result;
  std::vector<StepOutput> fetched;
  std::vector<StepOutput> new_files;
  bool could_not_execute = false;  // the result is then a shell's 126 or 127
  double mounted_at = 0;
};

}  // namespace dsec::backends
