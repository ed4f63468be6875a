#include "cli/fncall/settings.h"

#include <thread>

#include "model/checks.h"

namespace dsec::cli {
namespace {

using checks::in_range;

bool is_plain_name(std::string_view name) {
  return !name.empty() && !name.contains('/') && !name.starts_with('-') && !name.contains('\0');
}

Result<> check_language(const node::Language& language, const node::FnCallSettings& settings) {
  DSEC_TRY(checks::check_path("source", language.source));
  if (language.run.empty()) return invalid_request("run is empty");
  for (const auto* command : {&language.compile, &language.run, &language.check})
    DSEC_TRY(checks::check_argv("a command", *command));
  DSEC_TRY(checks::check_env(language.env));
  DSEC_TRY(in_range("gpus", language.gpus, 0, 256));
  if (!language.function.empty() && !settings.languages.contains(language.function))
    return invalid_request(concat("function names no language: ", quote(language.function)));
  if (!language.warm) return {};
  const std::string& script = language.run.back();
  if (language.run.size() < 2 || !is_plain_name(script) ||
      (script != language.source && !language.files.contains(script))) {
    return invalid_request("with warm, run must be Python and then the source or one of the files");
  }
  return {};
}

}  // namespace

Result<> settle_fncall(node::FnCallSettings& settings) {
  DSEC_TRY(in_range("fncall.max_concurrent", settings.max_concurrent, 0, 4096));
  DSEC_TRY(in_range("fncall.max_calls", settings.max_calls, 1, 1'000'000));
  DSEC_TRY(in_range("fncall.idle_seconds", settings.idle_seconds, 0, 1e7));
  DSEC_TRY(in_range("fncall.artifact_cache_mb", settings.artifact_cache_mb, 1, 1'000'000));
  DSEC_TRY(in_range("fncall.case_cache_mb", settings.case_cache_mb, 1, 1'000'000'000));
  if (settings.max_concurrent == 0)
    settings.max_concurrent = 2 * int64_t{std::max(2U, std::thread::hardware_concurrency())};
  for (const auto& [name, language] : settings.languages) {
    if (Result<> checked = check_language(language, settings); !checked)
      return with_context(std::move(checked.error()), concat("the language ", quote(name)));
  }
  return {};
}

}  // namespace dsec::cli
