#pragma once

#include "base/fd.h"
#include "model/input.h"

namespace dsec::backends {

// What the Desktops service asks of one instance. Calls block, but for `read_console`. One that
// begins while the instance is paused fails with EAGAIN, and has done nothing.
class Desktop {
 public:
  virtual ~Desktop() = default;

  virtual Result<std::string> screenshot() = 0;
  virtual Result<> input(const InputRequest& request) = 0;
  virtual Result<ConsoleOutput> read_console(int64_t after) = 0;
  // Non-blocking.
  virtual Result<Fd> connect_viewer() = 0;

  virtual bool is_off() const = 0;
};

}  // namespace dsec::backends
