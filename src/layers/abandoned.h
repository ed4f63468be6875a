#pragma once

#include "base/result.h"

namespace dsec::layers {

// The error of work that the server's shutdown cut short.
inline Failure abandoned() { return overloaded("the server is shutting down"); }

}  // namespace dsec::layers
