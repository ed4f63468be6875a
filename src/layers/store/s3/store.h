#pragma once

#include "layers/store/object_store.h"

namespace dsec::layers::s3 {

// Fails if the server says that the settings are wrong, but not if it is down.
Result<std::unique_ptr<ObjectStore>> open_store(const StoreOptions& options);

}  // namespace dsec::layers::s3
