#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "backends/vm/link.h"

namespace dsec::backends {

// A link over a machine's virtio port, on a thread of its own.
class MachineLink final : public Link {
 public:
  static Result<std::unique_ptr<MachineLink>> open();
  explicit MachineLink(Fd wake);
  MachineLink(const MachineLink&) = delete;
  MachineLink& operator=(const MachineLink&) = delete;
  ~MachineLink() override;

  Result<Fd> connect(wire::Service service) override;
  // The same for the far end of a connection that exists. False if the link has ended.
  bool take(wire::Service service, Fd socket);

  void attach(Fd socket, bool may_be_torn) override;
  Result<> hush(const MayGoOn& may_wait) override;
  void carry_on() override;
  void detach() override;
  void end() override;
  int trouble() const override { return trouble_; }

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
