#include "node/fncall/program.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "layers/digest.h"
#include "wire/codec.h"

namespace dsec::node {
namespace {

constexpr int64_t pids_for_compilers = 256;
constexpr size_t compiler_output_bytes = 256 * KiB;
constexpr double check_timeout_seconds = 120;

std::string with_value(std::string text, std::string_view placeholder, int64_t value) {
  for (size_t at = text.find(placeholder); at != std::string::npos; at = text.find(placeholder, at))
    text.replace(at, placeholder.size(), concat(value));
  return text;
}

bool looks_executable(std::string_view content) {
  return content.starts_with("\177ELF") || content.starts_with("#!");
}

// A fresh interpreter might import it in place of a module that the warm one has already.
bool may_shadow_a_module(const PlacedFile& file) {
  const std::string& path = file.path;
  return path.ends_with(".py") || path.ends_with(".pyc") || path.ends_with(".so") ||
         path.ends_with(".pth");
}

// Other files are likely a case's input.
size_t hash_of(const FnCallSpec& spec, const Language* language) {
  auto hash = [](std::string_view text) {
    return std::hash<std::string_view>()(text.substr(0, MiB));
  };
  const std::string_view source = language != nullptr ? std::string_view(language->source) : "";
  const std::string_view extension = source.substr(std::min(source.rfind('.'), source.size()));
  size_t all = hash(spec.code.data) ^ hash(join(spec.command, " "));
  for (const PlacedFile& file : spec.files) {
    if (file.path.ends_with(extension)) all = (31 * all) + hash(file.content.data);
  }
  return all;
}

}  // namespace

Program::Program(const FnCallSpec& spec, const Language* language, const std::string& project,
                 std::string image, LayerStack images)
    : spec_(spec),
      language_(language),
      image_(std::move(image)),
      images_(std::move(images)),
      identity_(project),
      env_(spec.env),
      hash_(hash_of(spec, language)) {
  for (const layers::Pin& pin : images_.images) identity_ += concat("\n", pin->info.digest);
  if (language != nullptr) env_.insert(language->env.begin(), language->env.end());
  const StringMap& of_image = images_.images.at(0)->info.config.env;
  env_.insert(of_image.begin(), of_image.end());
  env_.emplace("HOME", "/root");
  env_.emplace("PATH", default_search_path);
}

std::optional<GpuRequest> Program::gpus() const {
  if (spec_.gpus || language_ == nullptr || language_->gpus == 0) return spec_.gpus;
  return GpuRequest{.count = language_->gpus};
}

backends::Step Program::step_of(const std::vector<std::string>& command, int64_t memory_mb,
                                double seconds) const {
  backends::Step step = {.setting = {.identity = identity_,
                                     .layers = images_.to_mount(),
                                     .cpu_count = std::llround(std::ceil(spec_.cpu_cores_limit))},
                         .argv = command,
                         .env = env_,
                         .limits = {.wall_seconds = seconds,
                                    .cpu_cores = spec_.cpu_cores_limit,
                                    .memory_mb = memory_mb,
                                    .pids = pids_for_compilers,
                                    .output_bytes = compiler_output_bytes}};
  if (language_ == nullptr) return step;
  for (std::string& argument : step.argv) {
    argument = with_value(std::move(argument), "{memory_mb}", memory_mb);
    argument = with_value(std::move(argument), "{stack_kb}", spec_.stack_limit_mb * 1024);
  }
  return step;
}

void Program::add_sources(backends::Step& step) const {
  if (language_ != nullptr) {
    for (const auto& [path, content] : language_->files) step.files.push_back({path, content});
  }
  for (const auto& [path, content] : spec_.files)
    step.files.push_back({path, content.data, looks_executable(content.data)});
  if (language_ != nullptr) step.files.push_back({language_->source, spec_.code.data});
}

backends::Step Program::check_step() const {
  backends::Step step =
      step_of(language_->check, FnCallSpec().compile_memory_limit_mb, check_timeout_seconds);
  step.limits.cpu_cores = 1;
  return step;
}

backends::Step Program::compile_step() const {
  backends::Step step =
      step_of(language_->compile, spec_.compile_memory_limit_mb, spec_.compile_timeout);
  add_sources(step);
  step.keeps_new_files = true;
  return step;
}

backends::Step Program::run_step(std::span<const std::string> arguments) const {
  backends::Step step = step_of(language_ != nullptr ? language_->run : spec_.command,
                                spec_.memory_limit_mb, spec_.run_timeout);
  step.argv.insert(step.argv.end(), arguments.begin(), arguments.end());
  step.setting.stack_bytes = spec_.stack_limit_mb * static_cast<int64_t>(MiB);
  step.setting.warm = warm_python(step);
  step.limits.cpu_seconds = spec_.cpu_time_limit;
  step.limits.pids = spec_.pids_limit;
  step.limits.output_bytes = spec_.max_output_bytes;
  add_sources(step);
  if (compiled) {
    for (const backends::StepOutput& file : compiled->files)
      step.files.push_back({file.path, file.content, file.is_executable});
  }
  return step;
}

std::optional<backends::WarmPython> Program::warm_python(const backends::Step& step) const {
  // An interpreter and its modules read their environment as they start.
  if (language_ == nullptr || !language_->warm || !spec_.warm || !spec_.env.empty() ||
      std::ranges::any_of(spec_.files, may_shadow_a_module)) {
    return std::nullopt;
  }
  backends::WarmPython warm = {step.argv, language_->run.back(), language_->warm->imports, env_};
  for (const std::string& name : language_->warm->imports_if_named) {
    if (spec_.code.data.contains(name)) warm.imports.push_back(name);
  }
  return warm;
}

std::string digest_of_step(const backends::Step& step) {
  const backends::StepLimits& limits = step.limits;
  layers::Hasher hasher;
  auto add = [&](std::string_view part) {
    hasher.add(concat(part.size(), ":"));
    hasher.add(part);
  };
  add(step.setting.identity);
  add(wire::encode(step.argv));
  add(wire::encode(step.env));
  add(concat(limits.wall_seconds, " ", limits.memory_mb, " ", limits.cpu_cores));
  for (const backends::StepFile& file : step.files) {
    add(file.path);
    add(file.content);
  }
  return hasher.finish();
}

}  // namespace dsec::node
