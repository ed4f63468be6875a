#include "backends/vm/machine_link.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/descriptors.h"
#include "base/syscall.h"

namespace dsec::backends {

Result<std::unique_ptr<MachineLink>> MachineLink::open() {
  DSEC_ASSIGN(Fd wake, DSEC_SYS_FD("eventfd", eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
  return std::make_unique<MachineLink>(std::move(wake));
}

MachineLink::MachineLink(Fd wake) : wake_(std::move(wake)), carrier_([this] { carry(); }) {}

MachineLink::~MachineLink() {
  end();
  carrier_.join();
}

void MachineLink::carry() {
  wire::Mux mux;
  std::unique_lock lock(mutex_);
  while (trouble_ == 0) {
    if (eventfd_t count = 0; !steps_.empty()) eventfd_read(wake_.get(), &count);
    for (const Step& step : std::exchange(steps_, {})) step(mux);
    is_hushed_ = mux.is_hushed();
    turned_.notify_all();
    lock.unlock();
    const Result<> turned = mux.turn(wake_.get());
    lock.lock();
    if (!turned && trouble_ == 0) trouble_ = turned.error().system_errno;
  }
  steps_.clear();
  turned_.notify_all();
}

bool MachineLink::post(Step step) {
  const std::lock_guard lock(mutex_);
  if (trouble_ != 0) return false;
  steps_.push_back(std::move(step));
  eventfd_write(wake_.get(), 1);
  return true;
}

void MachineLink::await_steps() {
  std::unique_lock lock(mutex_);
  turned_.wait(lock, [&] { return steps_.empty(); });
}

Result<Fd> MachineLink::connect(wire::Service service) {
  DSEC_ASSIGN(auto ends, make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK));
  if (!take(service, std::move(ends.second)))
    return system_failure("connect to the machine", ECONNREFUSED);
  return std::move(ends.first);
}

bool MachineLink::take(wire::Service service, Fd socket) {
  return post([service, far_end = std::make_shared<Fd>(std::move(socket))](wire::Mux& mux) {
    mux.open(service, std::move(*far_end));
  });
}

void MachineLink::attach(Fd socket, bool may_be_torn) {
  post([link = std::make_shared<Fd>(std::move(socket)), may_be_torn,
        carries_on = std::exchange(can_carry_on_, false)](wire::Mux& mux) {
    carries_on ? mux.carry_on(std::move(*link)) : mux.greet(std::move(*link), may_be_torn);
  });
}

Result<> MachineLink::hush(const MayGoOn& may_wait) {
  post([](wire::Mux& mux) { mux.hush(); });
  await_steps();
  std::unique_lock lock(mutex_);
  auto is_over = [&] { return is_hushed_ || trouble_ != 0; };
  while (!turned_.wait_for(lock, std::chrono::milliseconds(50), is_over)) {
    lock.unlock();
    DSEC_TRY(may_wait());
    lock.lock();
  }
  if (trouble_ != 0) return system_failure("hear from the machine", ECONNRESET);
  can_carry_on_ = true;
  return {};
}

void MachineLink::carry_on() {
  can_carry_on_ = false;
  post([](wire::Mux& mux) { mux.carry_on(); });
}

void MachineLink::detach() {
  post([](wire::Mux& mux) { mux.drop_link(); });
  await_steps();
}

void MachineLink::end() {
  const std::lock_guard lock(mutex_);
  if (trouble_ == 0) trouble_ = ECANCELED;
  eventfd_write(wake_.get(), 1);
}

}  // namespace dsec::backends
