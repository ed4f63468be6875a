#pragma once

#include "base/result.h"
#include "model/fncall.h"

// SandboxFusion's request and reply, field for field.
namespace dsec::api::sandbox_fusion {

struct RunCodeRequest {
  std::optional<std::string> code;
  std::optional<std::string> language;
  double compile_timeout = 10;
  double run_timeout = 10;
  std::optional<int64_t> memory_limit_mb;  // -1: none
  std::optional<std::string> stdin_text;
  std::map<std::string, std::optional<std::string>> files;  // in base64
  std::vector<std::string> fetch_files;

  static void fields(auto& self, auto&& visit) {
    visit("code", self.code);
    visit("language", self.language);
    visit("compile_timeout", self.compile_timeout);
    visit("run_timeout", self.run_timeout);
    visit("memory_limit_MB", self.memory_limit_mb);
    visit("stdin", self.stdin_text);
    visit("files", self.files);
    visit("fetch_files", self.fetch_files);
  }
};

struct CommandRunResult {
  std::string status;
  double execution_time = 0;
  std::optional<int64_t> return_code;
  std::string stdout_text;
  std::string stderr_text;

  static void fields(auto& self, auto&& visit) {
    visit("status", self.status);
    visit("execution_time", self.execution_time);
    visit("return_code", self.return_code);
    visit("stdout", self.stdout_text);
    visit("stderr", self.stderr_text);
  }
};

struct RunCodeResponse {
  std::string status;
  std::string message;
  std::optional<CommandRunResult> compile_result;
  std::optional<CommandRunResult> run_result;
  std::optional<std::string> executor_pod_name;
  StringMap files;

  static void fields(auto& self, auto&& visit) {
    visit("status", self.status);
    visit("message", self.message);
    visit("compile_result", self.compile_result);
    visit("run_result", self.run_result);
    visit("executor_pod_name", self.executor_pod_name);
    visit("files", self.files);
  }
};

// The body of any status but 200.
struct Refusal {
  std::string detail;

  static void fields(auto& self, auto&& visit) { visit("detail", self.detail); }
};

Result<FnCallRequest> to_fncall(RunCodeRequest request);
RunCodeResponse response_of(FnCallResult result);
RunCodeResponse response_of(const Error& error);

}  // namespace dsec::api::sandbox_fusion
