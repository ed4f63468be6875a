#pragma once

#include "model/command.h"
#include "model/files.h"
#include "model/gpu.h"

namespace dsec {

// A short, stateless run: `code` in a `language`, or else a `command`. A relative path starts at
// its working directory.
struct FnCallSpec {
  std::optional<std::string> language;
  Bytes code;
  std::vector<std::string> command;
  std::optional<std::string> container_image;  // unset: the language's, or else the server's
  std::optional<std::string> workspace;
  std::vector<std::string> toolkits;
  Bytes stdin_data;
  std::vector<PlacedFile> files;
  std::vector<std::string> fetch_files;
  StringMap env;
  double compile_timeout = 30;
  double run_timeout = 10;
  std::optional<double> cpu_time_limit;  // of the run, in seconds
  double cpu_cores_limit = 1;
  int64_t memory_limit_mb = 1024;
  int64_t compile_memory_limit_mb = 2048;
  int64_t stack_limit_mb = 8;
  int64_t pids_limit = 256;
  int64_t max_output_bytes = 4 * MiB;  // for each stream
  std::optional<GpuRequest> gpus;      // of the run alone
  bool compile_only = false;
  bool warm = true;  // may be forked from a warm interpreter

  static void fields(auto& self, auto&& visit) {
    visit("language", self.language);
    visit("code", self.code);
    visit("command", self.command);
    visit("container_image", self.container_image);
    visit("workspace", self.workspace);
    visit("toolkits", self.toolkits);
    visit("stdin", self.stdin_data);
    visit("files", self.files);
    visit("fetch_files", self.fetch_files);
    visit("env", self.env);
    visit("compile_timeout", self.compile_timeout);
    visit("run_timeout", self.run_timeout);
    visit("cpu_time_limit", self.cpu_time_limit);
    visit("cpu_cores_limit", self.cpu_cores_limit);
    visit("memory_limit_mb", self.memory_limit_mb);
    visit("compile_memory_limit_mb", self.compile_memory_limit_mb);
    visit("stack_limit_mb", self.stack_limit_mb);
    visit("pids_limit", self.pids_limit);
    visit("max_output_bytes", self.max_output_bytes);
    visit("gpus", self.gpus);
    visit("compile_only", self.compile_only);
    visit("warm", self.warm);
  }
};

// Either timeout ends it as overloaded.
struct FnCallRequest {
  FnCallSpec spec;
  std::optional<double> queue_timeout;  // for each wait for a turn
  std::optional<double> total_timeout;  // for a caller that will wait no longer, whatever the cause
  std::optional<std::string> request_id;  // the caller's name for this call, to cancel it by

  static void fields(auto& self, auto&& visit) {
    visit("spec", self.spec);
    visit("queue_timeout", self.queue_timeout);
    visit("total_timeout", self.total_timeout);
    visit("request_id", self.request_id);
  }
};

// Of a compile or a run. Passing `cpu_time_limit` is a timeout too.
struct RunResult : CommandResult {
  int64_t peak_memory_bytes = 0;  // resident, of its largest process
  bool cached = false;            // the result of an earlier compile of the same code

  bool ok() const { return outcome == Outcome::exited && exit_code == 0; }

  static void fields(auto& self, auto&& visit) {
    CommandResult::fields(self, visit);
    visit("peak_memory_bytes", self.peak_memory_bytes);
    visit("cached", self.cached);
  }
};

struct FnCallResult {
  std::optional<RunResult> compile;  // unset for a language with no such step
  std::optional<RunResult> run;      // unset after a compile that failed
  std::vector<PlacedFile> files;     // those of `fetch_files` that there were

  static void fields(auto& self, auto&& visit) {
    visit("compile", self.compile);
    visit("run", self.run);
    visit("files", self.files);
  }
};

// Where SandboxFusion's clients can post with no token.
struct RunCodePath {
  std::string path;

  static void fields(auto& self, auto&& visit) { visit("path", self.path); }
};

}  // namespace dsec
