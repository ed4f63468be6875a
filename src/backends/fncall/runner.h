#pragma once

#include <memory>

#include "backends/fncall/step.h"
#include "backends/jail_parts.h"

namespace dsec::backends {

// FnCall's backend. Its slots end with the server.
class StepRunner {
 public:
  static Result<std::unique_ptr<StepRunner>> open(const JailParts& jail, const SlotLimits& limits);

  virtual ~StepRunner() = default;

  // Blocking, from any thread. A step whose interpreter cannot be made warm starts a fresh one.
  virtual Result<StepResult> run(const Step& step) = 0;

  // Blocking, once no step runs.
  virtual void shut_down() = 0;
};

}  // namespace dsec::backends
