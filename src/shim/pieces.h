#pragma once

#include <cstdint>

// QEMU backs a memory device with one file, which it opens for writing and punches holes in. So it
// is given an empty stand-in, and where it would map that, the shim maps private memory with pieces
// of other files in it. Those are open only for reading: the kernel guards them, not the shim.
namespace dsec::shim {

// A file that holds the pieces, one after another.
inline constexpr int table_descriptor = 3;

struct Piece {
  int32_t stand_in = -1;  // a descriptor
  int32_t source = -1;    // likewise
  int64_t start = 0;      // in the stand-in
  int64_t source_start = 0;
  int64_t size = 0;  // may be 0, for a stand-in that has no other piece
};

}  // namespace dsec::shim
