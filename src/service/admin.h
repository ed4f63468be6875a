#pragma once

#include "async/task.h"
#include "model/caller.h"
#include "model/node.h"

namespace dsec {

// The service itself.
class Admin {
 public:
  virtual ~Admin() = default;

  virtual Task<Result<NodeStatus>> status(const Caller& caller) = 0;
};

}  // namespace dsec
