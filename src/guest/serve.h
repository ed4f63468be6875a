#pragma once

#include "base/result.h"

namespace dsec::guest {

// Takes calls for ever, on what wire/inherited.h lists. Returns only if it cannot begin.
Result<> serve(bool is_privileged);

}  // namespace dsec::guest
