#pragma once

#include <string>

#include "guest/transfer/tar_format.h"

namespace dsec::guest {

// An archive ends with this many zero bytes.
inline constexpr size_t tar_end_size = 2 * tar_block_size;

// The blocks that go before an entry's content: a ustar header, after a pax header if it needs one.
// Times are cut to whole seconds, which spares most entries the pax header.
std::string tar_header_for(const TarEntry& entry);

}  // namespace dsec::guest
