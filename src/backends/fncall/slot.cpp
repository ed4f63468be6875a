#include "backends/fncall/slot.h"

#include <poll.h>

#include <array>
#include <cstring>

#include "backends/fncall/call_files.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/ids.h"
#include "jail/spawner.h"
#include "wire/codec.h"

extern "C" {
// Placed by dsec_embed in CMakeLists.txt.
extern const char dsec_python_starter_begin, dsec_python_starter_end;
extern const char dsec_warm_python_begin, dsec_warm_python_end;
}

namespace dsec::backends {
namespace {

constexpr double ready_seconds = 120;
constexpr int ready_check_ms = 50;
constexpr size_t longest_starter_order = 60 * KiB;

// For a warm interpreter's imports.
constexpr uint64_t start_up_memory_bytes = 4 * GiB;
constexpr int64_t start_up_pids = 256;

// It leaves no name in __main__.
constexpr std::string_view warm_script =
    "with open('.warm/warm_python.py') as _: _ = compile(_.read(), _.name, 'exec')\n"
    "exec(globals().pop('_'), {'__name__': 'warm_python'})\n";

Result<> place_warm_files(const Fd& root, const WarmPython& warm) {
  const std::string imports = join(warm.imports, "\n");
  const auto files = std::to_array<StepFile>(
      {{warm.script, warm_script},
       {".warm/imports", imports},
       {".warm/warm_python.py", {&dsec_warm_python_begin, &dsec_warm_python_end}},
       {".warm/starter.so", {&dsec_python_starter_begin, &dsec_python_starter_end}}});
  return place_files(root, files);
}

std::string last_words(const Fd& pipe) {
  std::array<char, 65536> bytes;
  const ssize_t count = read(pipe.get(), bytes.data(), bytes.size());
  const std::string_view said = trim({bytes.data(), static_cast<size_t>(std::max(count, 0L))});
  return std::string(said.substr(said.rfind('\n') + 1));
}

}  // namespace

const cpu_set_t& node_cpus() {
  static const cpu_set_t cpus = [] {
    cpu_set_t found{};
    sched_getaffinity(getpid(), sizeof found, &found);
    return found;
  }();
  return cpus;
}

Result<std::unique_ptr<Slot>> Slot::start(const JailParts& jail, const Fd& program,
                                          const SlotSetting& setting, const MayGoOn& may_go_on) {
  auto slot = std::make_unique<Slot>(jail, random_hex(16));
  DSEC_TRY(slot->launch(program, setting, may_go_on));
  return slot;
}

Slot::~Slot() {
  // The next server removes what this one could not.
  const Result<> removed = jail_.cgroups.remove_cell(name_);
  if (!removed) log_error("could not remove a slot of FnCall: " + removed.error().message);
}

Result<> Slot::launch(const Fd& program, const SlotSetting& setting, const MayGoOn& may_go_on) {
  is_warm_ = setting.warm.has_value();
  DSEC_ASSIGN(const auto cgroups, jail_.cgroups.make_slot(name_));
  DSEC_TRY(jail_.cgroups.limit_cell(
      name_, {start_up_memory_bytes, static_cast<double>(setting.cpu_count), start_up_pids,
              jail::CpuClass::normal}));
  DSEC_ASSIGN(socket_, jail_.spawners.spawn_slot(cgroups, setting.cpu_count));
  DSEC_TRY(jail::await_report(socket_.get()));
  DSEC_ASSIGN(jail::Message greeting, jail::receive_message(socket_.get()));
  if (greeting.descriptors.size() != 1) return system_failure("receive a slot's pidfd", EMFILE);
  Stage& stage = stage_.emplace(jail_, std::move(greeting.descriptors[0]));
  DSEC_TRY(stage.set_up(setting));
  DSEC_TRY(stage.show_memory_limit(start_up_memory_bytes));
  DSEC_ASSIGN(const Fd root, stage.mount_starters_root());

  // Of the same kinds as a call's, since an interpreter sets its streams up by that.
  DSEC_ASSIGN(const Fd input, make_memory_file(""));
  DSEC_ASSIGN(auto output, make_pipe());
  DSEC_TRY(set_non_blocking(output.first.get()));
  std::vector descriptors = {root.get(), input.get(), output.second.get()};
  jail::StarterOrder order = {.argv = {"dsec-starter"}, .stack_bytes = setting.stack_bytes};
  if (setting.warm) {
    DSEC_TRY(place_warm_files(root, *setting.warm));
    order.argv = setting.warm->argv;
    order.env = setting.warm->env;
  } else {
    descriptors.push_back(program.get());
  }
  const std::string encoded = wire::encode(order);
  if (encoded.size() > longest_starter_order) return system_failure("start an interpreter", E2BIG);
  DSEC_TRY(jail::send_message(socket_.get(), encoded, descriptors));

  if (Result<> forked = fork_child(may_go_on); !forked) {
    const std::string said = last_words(output.first);
    return said.empty() ? forked : with_context(std::move(forked.error()), quote(said));
  }
  DSEC_TRY(stage.seal_starters_root());
  DSEC_ASSIGN(const jail::MemoryCgroup memory, jail_.cgroups.memory_of(name_));
  DSEC_ASSIGN(const uint64_t used, memory.used_bytes());
  starters_bytes_ = used - std::min(used, memory.cache_bytes());
  return {};
}

Result<> Slot::send_order(const cpu_set_t& cpus, std::span<const int> descriptors) const {
  const starter::Order order = {cpus};
  return jail::send_message(socket_.get(), {reinterpret_cast<const char*>(&order), sizeof order},
                            descriptors);
}

Result<> Slot::fork_child(const MayGoOn& may_go_on) {
  root_.reset();
  DSEC_ASSIGN(root_, stage_->mount_calls_root());
  // A starter that has ended may have said why.
  const Result<> sent = send_order(node_cpus(), std::array{root_.get()});
  if (!failed_with(sent, EPIPE) && !failed_with(sent, ECONNRESET)) DSEC_TRY(sent);
  const Deadline give_up = after_seconds(ready_seconds);
  for (pollfd request = {socket_.get(), POLLIN}; poll(&request, 1, ready_check_ms) <= 0;) {
    DSEC_TRY(may_go_on());
    if (Clock::now() > give_up) return system_failure("wait for a slot's starter", ETIMEDOUT);
  }
  DSEC_ASSIGN(const starter::Report report, receive_report());
  if (report.event == starter::Event::failed) return system_failure("fork a call", report.number);
  if (report.event != starter::Event::ready) return platform_fault("a call ended before it began");
  return {};
}

Result<> Slot::renew(const MayGoOn& may_go_on) {
  if (!std::exchange(has_ended_cleanly_, false))
    return platform_fault("the slot's last call was killed");
  jail_.cgroups.forget_memory_limit_hits(name_);
  return fork_child(may_go_on);
}

jail::MemoryKills Slot::memory_kills() {
  const jail::MemoryKills kills = jail_.cgroups.memory_kills(name_);
  if (kills.count > 0) has_ended_cleanly_ = false;
  return kills;
}

bool Slot::is_ready() const {
  pollfd request = {socket_.get(), POLLIN};
  return poll(&request, 1, 0) == 0;
}

Result<> Slot::set_limits(const StepLimits& limits) {
  if (limits_ && limits_->memory_mb == limits.memory_mb && limits_->cpu_cores == limits.cpu_cores &&
      limits_->pids == limits.pids) {
    return {};
  }
  const uint64_t memory_bytes = limits.memory_mb * MiB;
  DSEC_TRY(jail_.cgroups.limit_cell(name_, {starters_bytes_ + memory_bytes, limits.cpu_cores,
                                            limits.pids + 1, jail::CpuClass::normal}));
  DSEC_TRY(stage_->show_memory_limit(memory_bytes));
  limits_ = limits;
  return {};
}

Result<> Slot::begin_call(const cpu_set_t& cpus, std::span<const int> descriptors) {
  return send_order(cpus, descriptors);
}

Result<starter::Report> Slot::receive_report() {
  DSEC_ASSIGN(const jail::Message message, jail::receive_message(socket_.get()));
  starter::Report report{};
  // Before the exec it is dsec-jail that speaks, in words.
  if (message.bytes.size() != sizeof report || !message.bytes.contains('\0'))
    return platform_fault(quote(message.bytes));
  std::memcpy(&report, message.bytes.data(), sizeof report);
  has_ended_cleanly_ = report.event == starter::Event::ended;
  return report;
}

Result<> Slot::kill() {
  has_ended_cleanly_ = false;
  return jail_.cgroups.end_processes_of_cell(name_);
}

}  // namespace dsec::backends
