#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::guest {

// How deep any walk goes, which bounds its stack and its descriptors.
inline constexpr int max_tree_depth = 256;

// A directory's names, one at a time. A walk holds one for each level, so the buffer is much
// smaller than readdir's.
class Directory {
 public:
  // `name` is not followed if it is a link.
  static Result<Directory> open(int dir, const std::string& name);

  // Calls `visit(name)` for all but "." and "..", until it fails. It may remove that name.
  template <class Visit>
  Result<> for_each(Visit visit) {
    for (;;) {
      DSEC_ASSIGN(const std::optional<std::string> name, next());
      if (!name) return {};
      DSEC_TRY(visit(*name));
    }
  }

  int fd() const { return fd_.get(); }

 private:
  explicit Directory(Fd fd) : fd_(std::move(fd)) {}
  Result<std::optional<std::string>> next();

  Fd fd_;
  std::string records_;
  size_t position_ = 0;
};

}  // namespace dsec::guest
