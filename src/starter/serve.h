#pragma once

#include "starter/protocol.h"

// The starter's side of protocol.h. It uses only what glibc and musl both have, and allocates
// nothing, so every child is a copy of the same memory.
namespace dsec::starter {

// Returns only in a child: inside its call's root, with no power over the starter.
void serve();

// In that child. Returns when the call begins, with its streams in place. Gives the descriptor of
// the command, or -1.
int await_call();

[[noreturn]] void give_up(Event why, int status);

}  // namespace dsec::starter
