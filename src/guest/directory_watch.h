#pragma once

#include "model/command.h"

namespace dsec::guest {

// The body of a process that reports changes in its working directory, and gives its exit code.
//
// It prints records that each end in a NUL. A change is CREATE, WRITE, REMOVE, RENAME (of the old
// name) or CHMOD, a space and a relative path. "CURRENT" says that all earlier changes have been
// printed, and comes first. "FAILED" and a reason is the last.
//
// If it `is_polled`, it keeps the changes until something comes on its input, and then prints them
// and "CURRENT". The end of its input ends it.
int watch_directory(WatchSpec spec, bool is_polled);

}  // namespace dsec::guest
