#pragma once

namespace dsec::guest {

// Gives the kernel back the free pages of the heap, and those of the stack beneath the caller.
void release_unused_memory();

}  // namespace dsec::guest
