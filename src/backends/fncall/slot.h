#pragma once

#include <memory>

#include "backends/fncall/stage.h"
#include "starter/protocol.h"

namespace dsec::backends {

// Cgroups, namespaces and a starter, in which calls run one after another. Every call blocks, and
// one thread at a time may use it.
class Slot {
 public:
  using MayGoOn = std::function<Result<>()>;

  // Gives one that is ready. `program` is dsec-starter.
  static Result<std::unique_ptr<Slot>> start(const JailParts& jail, const Fd& program,
                                             const SlotSetting& setting, const MayGoOn& may_go_on);

  Slot(const JailParts& jail, std::string name) : jail_(jail), name_(std::move(name)) {}
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot();

  // Makes it ready for another call: a new root, and a new child that waits in it. Fails unless the
  // last call ended by itself and left no trace.
  Result<> renew(const MayGoOn& may_go_on);

  // Whether its child still waits.
  bool is_ready() const;

  Result<> set_limits(const StepLimits& limits);

  // `descriptors` are as in starter/protocol.h.
  Result<> begin_call(const cpu_set_t& cpus, std::span<const int> descriptors);
  // Fails with ECONNRESET once the starter has ended.
  Result<starter::Report> receive_report();

  // After a call. One with any is not renewed, since the count cannot be reset.
  jail::MemoryKills memory_kills();

  // Returns when none of its processes is left. Its root can still be read.
  Result<> kill();

  const JailParts& jail() const { return jail_; }
  const std::string& name() const { return name_; }
  const Fd& root() const { return root_; }
  int socket() const { return socket_.get(); }
  double mounted_at() const { return mounted_at_; }
  bool is_warm() const { return is_warm_; }
  uint64_t starters_bytes() const { return starters_bytes_; }

 private:
  Result<> launch(const Fd& program, const SlotSetting& setting, const MayGoOn& may_go_on);
  Result<> fork_child(const MayGoOn& may_go_on);
  Result<> send_order(const cpu_set_t& cpus, std::span<const int> descriptors) const;

  JailParts jail_;
  std::string name_;
  double mounted_at_ = unix_seconds();
  Fd socket_;
  std::optional<Stage> stage_;
  Fd root_;
  bool is_warm_ = false;
  bool has_ended_cleanly_ = false;
  uint64_t starters_bytes_ = 0;  // what the slot uses with no call
  std::optional<StepLimits> limits_;
};

// Those that the server may use.
const cpu_set_t& node_cpus();

}  // namespace dsec::backends
