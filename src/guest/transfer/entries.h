#pragma once

#include "base/result.h"
#include "model/files.h"

// The file calls that carry no content.
namespace dsec::guest {

Result<FileInfo> stat_entry(const FileRequest& request);

// Sorted by name. Follows a link to a directory.
Result<Listing<FileInfo>> list_entries(const FileRequest& request);

// The destination is the new name, as for rename, and its directory must exist.
Result<> move_entry(const FileRequest& request);

// Only a recursive removal takes a directory that is not empty.
Result<> remove_entry(const FileRequest& request);

}  // namespace dsec::guest
