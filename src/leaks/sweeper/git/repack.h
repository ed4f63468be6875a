#pragma once

#include "leaks/sweeper/git/wanted.h"

namespace dsec::leaks::git {

// Writes one pack into the repository, with the wanted objects of `packs` and the wanted loose
// objects that it borrows. Entries are copied as they are, but for deltas whose base does not stay.
Result<> repack(Objects& objects, const Wanted& wanted, const std::vector<const Pack*>& packs);

}  // namespace dsec::leaks::git
