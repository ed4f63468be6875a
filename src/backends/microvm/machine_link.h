#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "backends/microvm/sparse_files.h"
#include "wire/mux.h"

namespace dsec::backends {

// The node's end of a machine's link, on a thread of its own. Connections outlast a pause here.
// `connect` may come from any thread at any time, and the rest from one at a time.
class MachineLink {
 public:
  static Result<std::unique_ptr<MachineLink>> open();
  explicit MachineLink(Fd wake);
  MachineLink(const MachineLink&) = delete;
  MachineLink& operator=(const MachineLink&) = delete;
  ~MachineLink();

  // Non-blocking. Fails with ECONNREFUSED once the link has ended.
  Result<Fd> connect(wire::Service service);

  // To a VMM. If the last one was hushed its connections go on, and otherwise they are closed.
  void attach(Fd socket, bool may_be_torn);
  // Blocks until nothing is on its way. Then, or if that fails, `carry_on` or `detach`.
  Result<> hush(const MayGoOn& may_wait);
  void carry_on();
  void detach();

  // Closes every connection, for good.
  void end();
  // Why the link has ended, as an errno: EPROTO if the machine broke the rules. 0 while it has not.
  int trouble() const { return trouble_; }

 private:
  using Step = std::function<void(wire::Mux&)>;

  // False if the link has ended.
  bool post(Step step);
  void await_steps();
  void carry();

  Fd wake_;
  std::mutex mutex_;
  std::condition_variable turned_;
  std::vector<Step> steps_;
  bool is_hushed_ = false;
  bool can_carry_on_ = false;
  std::atomic<int> trouble_ = 0;
  std::thread carrier_;
};

}  // namespace dsec::backends
