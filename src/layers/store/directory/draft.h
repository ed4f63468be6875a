#pragma once

#include "layers/store/directory/root.h"
#include "layers/store/object_store.h"

namespace dsec::layers::directory {

// A file under a name of its own, which is synced and closed before it gets its key.
Result<std::unique_ptr<ObjectStore::Draft>> start_draft(std::shared_ptr<const Root> root,
                                                        std::string_view writer);

}  // namespace dsec::layers::directory
