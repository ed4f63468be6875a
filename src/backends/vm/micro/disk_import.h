#pragma once

#include "backends/vm/init_call.h"

namespace dsec::backends {

// Makes of the empty directory `root` what a machine says that its overlay's upper directory is,
// from the answer to `read_disk`. Whatever that is, nothing outside `root` is touched, and no file
// gets an owner or an attribute that a container's could not have. `root` must be mounted nodev.
Result<> import_disk(InitCall& call, const Fd& root);

}  // namespace dsec::backends
