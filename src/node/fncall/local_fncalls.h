#pragma once

#include <memory>

#include "backends/backend.h"
#include "gpu/allocator.h"
#include "node/density/shortages.h"
#include "node/fncall/settings.h"
#include "node/monitoring/tally.h"
#include "service/fncalls.h"

namespace dsec::node {

// The calls that this machine runs.
class LocalFnCalls : public FnCalls {
 public:
  struct Parts {
    layers::Catalog& catalog;
    backends::Backend& backend;
    gpu::Allocator& gpus;
    const Shortages& shortages;
    Tally& tally;
  };

  // Blocking, once the backend has recovered.
  static Result<std::unique_ptr<LocalFnCalls>> open(FnCallSettings settings,
                                                    const std::string& state_dir,
                                                    const Parts& parts);

  // Blocking, briefly, before the loops stop. They end as overloaded, which their clients know to
  // try again; the others lose their connections.
  virtual void shed_calls_with_deadlines() = 0;

  // Blocking, after the loops have stopped.
  virtual void shut_down() = 0;
};

}  // namespace dsec::node
