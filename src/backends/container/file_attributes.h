#pragma once

#include <sys/stat.h>

#include <string>

#include "base/fd.h"
#include "layers/erofs/inode.h"

namespace dsec::backends {

// Of the file `name` in `dir`, whose `status` that is, with all ids as a sandbox sees them.
Result<layers::erofs::Attributes> attributes_of(const Fd& dir, const std::string& name,
                                                const struct stat& status);

}  // namespace dsec::backends
