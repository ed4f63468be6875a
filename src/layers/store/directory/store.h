#pragma once

#include "layers/store/object_store.h"

// A store in a directory, which hosts may share through 3FS, NFS or Lustre. It uses no locks, no
// flags to rename, no O_TMPFILE and no types of directory entries, and writes to no named file.
namespace dsec::layers::directory {

Result<std::unique_ptr<ObjectStore>> open_store(const StoreOptions& options);

}  // namespace dsec::layers::directory
