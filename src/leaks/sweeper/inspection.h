#pragma once

#include "leaks/sweeper/plan.h"

namespace dsec::leaks {

// Looks at the whole file tree, and changes nothing. The plan refers to the scope.
Result<Plan> inspect(const Scope& scope);

}  // namespace dsec::leaks
