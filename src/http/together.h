#pragma once

#include "async/task.h"

namespace dsec::http {

// Runs both on this loop, and returns when both have ended: the two directions of a connection.
Task<> together(Task<> first, Task<> second);

}  // namespace dsec::http
