#pragma once

#include "layers/store/object_store.h"

namespace dsec::layers {

// Copies the images that `to` lacks, names last, so that a second call finishes a first. Fails if a
// name is another image's there. Gives the count of names. Blocking.
Result<size_t> copy_images(ObjectStore& from, ObjectStore& to);

}  // namespace dsec::layers
