#pragma once

#include "events/journal.h"
#include "node/creator.h"
#include "service/sandboxes.h"

namespace dsec::node {

// Baselines, what has changed since, and verifiers that run on those changes.
class Grading {
 public:
  struct Parts {
    Sandboxes& sandboxes;
    layers::Catalog& catalog;
    backends::Backend& backend;
    Lifecycle& lifecycle;
    Snapshots& snapshots;
    PrivateLayers& private_layers;
    Creator& creator;
    const events::Journal& journal;
  };

  explicit Grading(const Parts& parts) : parts_(parts) {}

  Task<Result<>> set_baseline(const Caller& caller, const std::string& sandbox);
  Task<Result<Changes>> changes(const Caller& caller, const std::string& sandbox,
                                const ChangesRequest& request);
  Task<Result<GradeResult>> grade(const Caller& caller, const std::string& sandbox,
                                  const GradeRequest& request);

 private:
  Parts parts_;
};

}  // namespace dsec::node
