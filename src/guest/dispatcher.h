#pragma once

#include "guest/call.h"
#include "guest/command_table.h"
#include "guest/context.h"
#include "guest/memory_view.h"

namespace dsec::guest {

// Accepts the node's calls and sends each where it belongs. wire/messages.h lists them.
class Dispatcher {
 public:
  Dispatcher(const Context& context, Fd listener);

 private:
  void accept();
  Result<> dispatch(const CallPtr& call, const wire::Frame& request);
  Result<> start_command(const CallPtr& call, const wire::Frame& request);
  Result<> act_on_process(const CallPtr& call, const wire::Frame& request);
  wire::Activity activity() const;
  void shrink_when_idle();

  Context context_;
  CommandTable commands_;
  MemoryView memory_view_;
  Watch listener_;
  Timer retry_accept_;
  Timer shrink_;
  Clock::time_point last_call_ = Clock::now();
};

}  // namespace dsec::guest
