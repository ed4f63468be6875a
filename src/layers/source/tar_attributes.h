#pragma once

#include "layers/erofs/inode.h"

struct archive_entry;

namespace dsec::layers {

// ACLs that the archive gives as text become the xattrs in which Linux keeps them.
erofs::Attributes attributes_of(archive_entry* entry);

}  // namespace dsec::layers
