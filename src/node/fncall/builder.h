#pragma once

#include "node/fncall/executor.h"
#include "node/fncall/lru_cache.h"

namespace dsec::node {

// Makes programs ready to run: finds their language and images, and compiles each once.
class ProgramBuilder {
 public:
  struct Built {
    Program program;
    std::optional<RunResult> compile;

    bool can_run() const { return !compile || compile->ok(); }
  };

  ProgramBuilder(const FnCallSettings& settings, layers::Catalog& catalog, StepExecutor& executor)
      : settings_(settings),
        catalog_(catalog),
        executor_(executor),
        compiles_(settings.artifact_cache_mb * MiB) {}

  // `spec` must outlast the result. With `calls_a_function` it is the language's `function`.
  Task<Result<Built>> build(const Errand& errand, const FnCallSpec& spec,
                            bool calls_a_function = false);

 private:
  using Held = LruCache<Compiled>::Held;
  struct Shared {
    Event over;
    Held compiled;  // null if the one that ran it got an error
  };

  Result<const Language*> find_language(const FnCallSpec& spec, bool calls_a_function) const;
  // The second says whether it was another call that ran the step.
  Task<Result<std::pair<Held, bool>>> run_once(const Errand& errand, const Program& program,
                                               backends::Step step);

  const FnCallSettings& settings_;
  layers::Catalog& catalog_;
  StepExecutor& executor_;
  LruCache<Compiled> compiles_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Shared>> under_way_;
};

}  // namespace dsec::node
