#pragma once

#include <map>
#include <string>

#include "guest/transfer/serve.h"
#include "guest/transfer/tar_reader.h"

namespace dsec::guest {

// What a directory gets once nothing more has to be put into it.
struct DirectoryAttributes {
  mode_t mode = 0;
  timespec modified = {};
  std::optional<Owner> owner;  // from an exact tar
};

// By path from the archive's root, which is "".
using PendingDirectories = std::map<std::string, DirectoryAttributes>;

// Unpacks a whole tar into the empty directory `stage`, and nowhere else. Errors name entries as
// they would be beneath `shown`.
Result<PendingDirectories> unpack(TarReader& tar, int stage, const std::string& shown, Owner owner);

}  // namespace dsec::guest
