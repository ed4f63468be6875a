#pragma once

#include <string>

#include "base/result.h"

// Work on whole trees. Links are never followed. Errors call the tree `shown`.
namespace dsec::guest {

// Removes a file or a tree of any depth.
Result<> remove_tree(int dir, const std::string& name, const std::string& shown);

// As rename does, but also between file systems and out of an image's layers. Then it copies, which
// keeps owners, modes and times but not hard links or extended attributes, and the destination
// appears only when it is whole.
Result<> move_tree(int from_dir, const std::string& from_name, int to_dir,
                   const std::string& to_name, const std::string& shown);

}  // namespace dsec::guest
