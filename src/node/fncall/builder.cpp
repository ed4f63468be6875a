#include "node/fncall/builder.h"

#include "base/defer.h"
#include "base/text.h"

namespace dsec::node {
namespace {

constexpr double longest_image_wait_seconds = 600;

uint64_t weight_of(const Compiled& compiled) {
  uint64_t bytes =
      KiB + compiled.result.stdout_data.data.size() + compiled.result.stderr_data.data.size();
  for (const backends::StepOutput& file : compiled.files)
    bytes += sizeof file + file.path.size() + file.content.size();
  return bytes;
}

std::string last_line_of(const RunResult& result) {
  const std::string_view said = trim(result.stderr_data.data);
  return said.empty() ? "its check failed" : quote(said.substr(said.rfind('\n') + 1));
}

}  // namespace

Result<const Language*> ProgramBuilder::find_language(const FnCallSpec& spec,
                                                      bool calls_a_function) const {
  const auto found = settings_.languages.find(spec.language.value_or(""));
  const bool is_known = found != settings_.languages.end();
  if (is_known && !calls_a_function) return &found->second;
  if (is_known && !found->second.function.empty())
    return &settings_.languages.at(found->second.function);
  if (!spec.language && !calls_a_function) return nullptr;

  std::vector<std::string> names;
  for (const auto& [name, language] : settings_.languages) {
    if (!calls_a_function || !language.function.empty()) names.push_back(name);
  }
  if (calls_a_function)
    return invalid_request("function goes with these languages: " + join(names, ", "));
  return invalid_request(
      concat("no language is called ", quote(*spec.language), "; there are ", join(names, ", ")));
}

Task<Result<std::pair<ProgramBuilder::Held, bool>>> ProgramBuilder::run_once(const Errand& errand,
                                                                             const Program& program,
                                                                             backends::Step step) {
  const std::string key = digest_of_step(step);
  const auto mine = std::make_shared<Shared>();
  for (;;) {
    std::unique_lock lock(mutex_);
    if (Held known = compiles_.find(key)) co_return std::pair(std::move(known), true);
    const std::shared_ptr<Shared> first = under_way_.emplace(key, mine).first->second;
    lock.unlock();
    if (first == mine) break;
    const bool is_over = co_await first->over.wait(errand.deadline);
    if (!is_over) co_return overloaded("the same code was still being compiled at the timeout");
    if (first->compiled) co_return std::pair(first->compiled, true);
  }
  const Defer leave([&] {
    const std::lock_guard lock(mutex_);
    under_way_.erase(key);
    mine->over.set();
  });

  StepExecutor::Turn turn = {.step = std::move(step)};
  DSEC_CO_ASSIGN(backends::StepResult done, co_await executor_.run(errand, program, turn));
  mine->compiled =
      std::make_shared<const Compiled>(std::move(done.result), std::move(done.new_files));
  // A compile that met a limit may fare better next time.
  if (mine->compiled->result.outcome == Outcome::exited)
    compiles_.add(key, mine->compiled, weight_of(*mine->compiled));
  co_return std::pair(mine->compiled, false);
}

Task<Result<ProgramBuilder::Built>> ProgramBuilder::build(const Errand& errand,
                                                          const FnCallSpec& spec,
                                                          bool calls_a_function) {
  DSEC_CO_ASSIGN(const Language* const language, find_language(spec, calls_a_function));
  const bool has_own_image = language != nullptr && !language->image.empty();
  const SandboxSpec images = {.container_image = spec.container_image.value_or(
                                  has_own_image ? language->image : settings_.image),
                              .workspace = spec.workspace,
                              .toolkits = spec.toolkits};
  const Event pinned;
  const Deadline deadline =
      std::min(errand.end_of_wait(), after_seconds(longest_image_wait_seconds));
  // The operator's images are for every project, but not as a way to the operator's others.
  const bool is_the_servers = !spec.container_image && !spec.workspace && spec.toolkits.empty();
  const Caller owner =
      is_the_servers ? Caller{.project = default_project, .rights = Rights().set()} : errand.caller;
  Result<LayerStack> stack = co_await pin_images(catalog_, owner, images, deadline, pinned);
  if (!stack && !spec.container_image && stack.error().code == ErrorCode::not_found)
    co_return with_context(stack.error(),
                           "the call names no container_image, so it needs the server's");
  DSEC_CO_ASSIGN(LayerStack held, std::move(stack));
  Built built = {
      Program(spec, language, errand.caller.project, images.container_image, std::move(held))};
  if (language == nullptr) co_return built;

  if (!language->check.empty()) {
    backends::Step step = built.program.check_step();
    DSEC_CO_ASSIGN(const auto checked, co_await run_once(errand, built.program, std::move(step)));
    const RunResult& result = checked.first->result;
    if (!result.ok()) co_return missing_toolchain(built.program, last_line_of(result));
  }
  if (!language->compile.empty()) {
    backends::Step step = built.program.compile_step();
    DSEC_CO_ASSIGN(const auto made, co_await run_once(errand, built.program, std::move(step)));
    built.program.compiled = made.first;
    built.compile = made.first->result;
    built.compile->cached = made.second;
  }
  co_return built;
}

}  // namespace dsec::node
