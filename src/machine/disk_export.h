#pragma once

#include "wire/blocking_link.h"

namespace dsec::machine {

// Sends all that is beneath `root` as wire::DiskEntry says. Nothing may write there meanwhile.
Result<> export_disk(const Fd& root, wire::BlockingLink& link);

}  // namespace dsec::machine
