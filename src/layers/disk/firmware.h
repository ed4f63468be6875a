#pragma once

#include <functional>

#include "base/result.h"
#include "model/fullvm.h"

namespace dsec::layers {

// Gives 512 bytes.
using ReadSector = std::function<Result<std::string>(uint64_t number)>;

// From a disk's partition table. One that boots both ways gets the BIOS, which is quicker.
Result<Firmware> firmware_for(const ReadSector& read_sector);

}  // namespace dsec::layers
