#pragma once

#include "backends/vm/shape.h"
#include "base/fd.h"
#include "wire/machine.h"

namespace dsec::backends {

// A file in memory: the bundle's drivers, this release's dsec-init, and its order.
Result<Fd> make_initrd(const Shape& shape, const wire::BootOrder& order);

}  // namespace dsec::backends
