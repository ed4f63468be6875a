#pragma once

#include "machine/boot.h"

namespace dsec::machine {

// Mounts the root and starts the guest in it.
Result<> start_sandbox(const wire::BootOrder& order, LayerDevices& devices);

// Non-blocking.
Result<Fd> connect_to_guest();

}  // namespace dsec::machine
