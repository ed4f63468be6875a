#pragma once

#include "base/error.h"

namespace dsec::cli {

// The error's message, with what to do next where that is particular to the command line.
std::string with_advice(const Error& error);

}  // namespace dsec::cli
