#pragma once

#include <string_view>

#include "base/result.h"
#include "model/command.h"
#include "model/files.h"
#include "model/sandbox.h"

// The limits on what a caller may ask for. Each refusal names the field and the limit.
namespace dsec {

struct FnCallRequest;
struct JudgeRequest;

inline constexpr int64_t max_output_limit = 64 * MiB;
inline constexpr size_t max_input_bytes = 64 * MiB;

Result<> validate(const CreateRequest& request);
Result<> validate_full_vm(const SandboxSpec& spec);  // a part of the one before
Result<> validate(const ForkRequest& request);
Result<> validate(const StopRequest& request);
Result<> validate(const CommandSpec& spec);
Result<> validate(const TerminalSize& size);
Result<> validate(const SignalRequest& request);
Result<> validate(const FileRequest& request);
Result<> validate(const FnCallRequest& request);
Result<> validate(const JudgeRequest& request);
Result<> validate_port(int64_t port);
Result<> validate_seconds(std::string_view field, std::optional<double> seconds);

// Ids, keys, sessions and jobs.
Result<> validate_name(std::string_view field, std::string_view name);

}  // namespace dsec
