#pragma once

#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::backends {

// The directory where each cell's guest listens. It is in the state directory, so that any later
// server can connect, and in no sandbox's file tree.
class GuestSockets {
 public:
  static Result<GuestSockets> open(const std::string& path);

  Result<Fd> listen(const std::string& cell) const;
  Result<Fd> connect(const std::string& cell) const;
  void remove(const std::string& cell) const;
  Result<std::vector<std::string>> list_cells() const;

 private:
  Fd dir_;
};

}  // namespace dsec::backends
