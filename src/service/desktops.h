#pragma once

#include "async/stream.h"
#include "model/caller.h"
#include "model/input.h"

namespace dsec {

// The screen, keyboard, mouse and serial console of full VMs. The rules of Sandboxes hold here too.
class Desktops {
 public:
  using Id = const std::string&;

  virtual ~Desktops() = default;

  // A PNG.
  virtual Task<Result<std::string>> screenshot(const Caller& caller, Id sandbox,
                                               bool is_recorded) = 0;
  // Returns once the machine's devices have it all. A request that is not valid does nothing.
  virtual Task<Result<>> input(const Caller& caller, Id sandbox, const InputRequest& request) = 0;
  // Waits for up to `wait_seconds` if there is nothing past `after`.
  virtual Task<Result<ConsoleOutput>> read_console(const Caller& caller, Id sandbox, int64_t after,
                                                   double wait_seconds) = 0;
  // To a VNC server that asks for no password.
  virtual Task<Result<std::unique_ptr<Duplex>>> connect_viewer(const Caller& caller,
                                                               Id sandbox) = 0;
};

}  // namespace dsec
