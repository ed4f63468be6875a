#pragma once

#include "dockerfile/files/file_tree.h"

namespace dsec::dockerfile {

// Reads the tar at `extent` of `from`, plain or compressed by gzip, bzip2, xz or zstd, into a tree
// in which its top is at `top`. The files' contents are in `into`; if that is `from`, they stay
// where they are when they can. Devices and sockets are left out. Gives nothing if it does not
// start as a tar with entries does. Blocks.
Result<std::optional<FileTree>> read_tar(const Spool& from, Extent extent, Spool& into,
                                         const std::string& top = "");

// Likewise for a source of ADD, which need not be a tar. It also gives nothing if that starts with
// too large a zstd window, as data sets made with `zstd --long=31` do.
Result<std::optional<FileTree>> read_added_tar(const Spool& from, Extent extent, Spool& into);

}  // namespace dsec::dockerfile
