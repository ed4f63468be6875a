#pragma once

#include "leaks/sweeper/git/repository.h"
#include "leaks/sweeper/plan.h"

namespace dsec::leaks::git {

// Finds all that the repository has beyond what is wanted, and every mention of it.
Result<Plan> plan_cleaning(const std::shared_ptr<Repository>& repository);

}  // namespace dsec::leaks::git
